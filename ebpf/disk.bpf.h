#pragma once

// Counts what each pod adds to the watched filesystems, and wakes the disk guard. Bytes written past the end
// of a file are growth; an overwrite is only a reason to look.

#include "ebpf/shared.bpf.h"

// Further into a file than this many pages, only one page in this many is counted, for them all.
#define STRIDE 16

struct {
  __uint(type, BPF_MAP_TYPE_RINGBUF);
  __uint(max_entries, 64 << 10);
} disk_wakeups SEC(".maps");

const volatile __s64 page_size = 4096;

__u32 watched_devices[MOST_DEVICES] = {};
__s64 bytes_until_wakeup = 0;
__s64 inodes_until_wakeup = 0;

static __always_inline void account(struct inode* inode, __s64 written, __s64 grown, __s64 inodes) {
  const __u32 device = inode->i_sb->s_dev;
  int watched = 0;
  for (int i = 0; i < MOST_DEVICES; ++i) watched |= watched_devices[i] == device;
  if (!watched || device == 0) return;
  struct activity_record* record = current_activity(device);
  if (record) {
    __sync_fetch_and_add(&record->written, written);
    __sync_fetch_and_add(&record->bytes, grown);
    __sync_fetch_and_add(&record->objects, inodes);
  }
  if (written > 0) count_down(&bytes_until_wakeup, written, &disk_wakeups);
  if (inodes > 0) count_down(&inodes_until_wakeup, inodes, &disk_wakeups);
}

static __always_inline __s64 past_the_end(struct inode* inode, __s64 offset, __s64 length) {
  const __s64 past = offset + length - inode->i_size;
  return past < 0 ? 0 : past < length ? past : length;
}

static __always_inline __s64 in_whole_pages(__s64 bytes) { return (bytes + page_size - 1) & -page_size; }

static __always_inline __s64 pages_in(struct folio* folio) {
  const unsigned long flags = *(unsigned long*)folio;
  if (!(flags >> bpf_core_enum_value(enum pageflags, PG_head) & 1)) return 1;
  if (bpf_core_field_exists(folio->_folio_nr_pages)) return BPF_CORE_READ(folio, _folio_nr_pages);
  return bpf_core_field_exists(folio->_nr_pages) ? BPF_CORE_READ(folio, _nr_pages) : 1;
}

// Once for each page that becomes dirty, however it is written, and before the file's size moves.
SEC("tp_btf/writeback_dirty_folio")
int plim_dirty(__u64* arguments) {
  struct folio* folio = (struct folio*)arguments[0];
  const unsigned long index = folio->index;
  if (index > STRIDE && index % STRIDE != 0) return 0;
  struct address_space* mapping = (struct address_space*)arguments[1];
  if (!mapping) return 0;
  struct inode* inode = mapping->host;
  const __s64 pages = pages_in(folio);
  const __s64 bytes = (index >= STRIDE && pages < STRIDE ? STRIDE : pages) * page_size;
  account(inode, bytes, (__s64)index * page_size >= inode->i_size ? bytes : 0, 0);
  return 0;
}

// Where direct I/O begins there are more arguments than Linux 6.1 can trace. This is before the size moves.
SEC("fentry/iomap_dio_complete")
int plim_direct(__u64* arguments) {
  struct iomap_dio* transfer = (struct iomap_dio*)arguments[0];
  if (!(transfer->flags & IOMAP_DIO_WRITE)) return 0;
  struct kiocb* request = transfer->iocb;
  struct inode* inode = request->ki_filp->f_inode;
  account(inode, transfer->size, past_the_end(inode, request->ki_pos, transfer->size), 0);
  return 0;
}

static __always_inline __s64 still_to_reserve(__u64* arguments) {
  const int mode = arguments[1];
  return mode == 0 ? past_the_end(((struct file*)arguments[0])->f_inode, arguments[2], arguments[3]) : 0;
}

SEC("fentry/vfs_fallocate")
int plim_reserve(__u64* arguments) {
  account(((struct file*)arguments[0])->f_inode, 0, still_to_reserve(arguments), 0);
  return 0;
}

// Takes back whatever the call did not get.
SEC("fexit/vfs_fallocate")
int plim_reserved(__u64* arguments) {
  account(((struct file*)arguments[0])->f_inode, arguments[3], -still_to_reserve(arguments), 0);
  return 0;
}

SEC("fentry/inode_init_owner")
int plim_create(__u64* arguments) {
  account((struct inode*)arguments[1], 0, 0, 1);
  return 0;
}

// Each filesystem begins with this when it lets an inode go: for a deleted file, at the last close.
SEC("fentry/truncate_inode_pages_final")
int plim_delete(__u64* arguments) {
  struct inode* inode = ((struct address_space*)arguments[0])->host;
  if (inode->i_nlink == 0) account(inode, 0, -in_whole_pages(inode->i_size), -1);
  return 0;
}

SEC("fentry/notify_change")
int plim_truncate(__u64* arguments) {
  struct inode* inode = ((struct dentry*)arguments[1])->d_inode;
  struct iattr* change = (struct iattr*)arguments[2];
  if ((change->ia_valid & ATTR_SIZE) && change->ia_size < inode->i_size)
    account(inode, 0, in_whole_pages(change->ia_size) - in_whole_pages(inode->i_size), 0);
  return 0;
}
