#pragma once

#include <string>
#include <vector>

#include "agent/model/result.h"
#include "agent/model/units.h"

struct ssl_ctx_st;
struct ssl_st;

namespace plimsoll::aggregator {

// Both are PEM.
struct Identity {
  std::string certificate;
  std::string key;
};

inline constexpr Duration kCertificateLife = 10 * 365 * 24h;

// A new self-signed authority. Every key is ECDSA P-256.
Result<Identity> make_authority(const std::string& name);

// `hosts` are DNS names and IP addresses.
Result<Identity> issue_for_server(const Identity& authority, const std::vector<std::string>& hosts,
                                  Duration life = kCertificateLife);
Result<Identity> issue_for_client(const Identity& authority, const std::string& common_name,
                                  Duration life = kCertificateLife);

// When its certificate ends. It fails if either part is unreadable, or if they do not belong together.
Result<WallTime> expiry_of(const Identity& identity);

// These set up a TLS server, and are false if the PEM is unusable.
bool present(ssl_ctx_st& server, const Identity& identity);
bool demand_certificates(ssl_ctx_st& server, const std::string& authorities);
// That of the client's certificate. Empty if it has shown none that was verified.
std::string client_name(const ssl_st& connection);

// From now on, every TLS connection of this process frees its 33 KiB of buffers while it is idle.
void release_idle_tls_buffers();

}  // namespace plimsoll::aggregator
