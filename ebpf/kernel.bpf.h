#pragma once

// The kernel's structures, with only the fields in use. CO-RE finds their offsets in the running kernel.

#include <linux/types.h>

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)
struct kernfs_node {
  __u64 id;
};
struct cgroup;
struct cgroup_subsys_state {
  struct cgroup* cgroup;
  struct cgroup_subsys_state* parent;
};
struct cgroup {
  struct cgroup_subsys_state self;
  struct kernfs_node* kn;
};
struct css_set {
  struct cgroup* dfl_cgrp;
};
struct task_struct {
  struct css_set* cgroups;
  struct task_struct* real_parent;
};

struct super_block {
  __u32 s_dev;
};
struct inode {
  struct super_block* i_sb;
  unsigned int i_nlink;
  __s64 i_size;
};
struct address_space {
  struct inode* host;
};
struct folio {
  unsigned long index;
  // Linux 6.15 renamed it.
  unsigned int _folio_nr_pages;
  unsigned int _nr_pages;
};
struct file {
  struct inode* f_inode;
};
struct dentry {
  struct inode* d_inode;
};
struct iattr {
  unsigned int ia_valid;
  __s64 ia_size;
};
struct kiocb {
  struct file* ki_filp;
  __s64 ki_pos;
};
struct iomap_dio {
  struct kiocb* iocb;
  __s64 size;
  unsigned int flags;
};
#pragma clang attribute pop

enum pageflags { PG_head };

#define ATTR_SIZE 8
#define IOMAP_DIO_WRITE (1U << 30)
#define SIGKILL 9
