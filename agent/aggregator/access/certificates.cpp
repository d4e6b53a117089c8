#include "agent/aggregator/access/certificates.h"

#include <openssl/err.h>
#include <openssl/pem.h>
#include <openssl/rand.h>
#include <openssl/ssl.h>
#include <openssl/x509v3.h>

#include <array>
#include <memory>

#include "agent/model/text.h"

namespace plimsoll::aggregator {
namespace {

template <auto kFree>
struct Free {
  void operator()(auto* object) const { kFree(object); }
};
template <class Object, auto kFree>
using Owned = std::unique_ptr<Object, Free<kFree>>;
using Buffer = Owned<BIO, BIO_free>;

struct Pair {
  Owned<X509, X509_free> certificate;
  Owned<EVP_PKEY, EVP_PKEY_free> key;
};

using Extensions = std::vector<std::pair<int, std::string>>;

Status failure(std::string_view doing) {
  const char* reason = ERR_reason_error_string(ERR_peek_last_error());
  ERR_clear_error();
  return invalid("cannot {}: {}", doing, reason != nullptr ? reason : "OpenSSL gives no reason");
}

Buffer source(const std::string& pem) {
  return Buffer(BIO_new_mem_buf(pem.data(), static_cast<int>(pem.size())));
}

// Without this, OpenSSL would ask the terminal.
int no_password(char*, int, int, void*) { return -1; }

Result<Pair> parse(const Identity& identity) {
  Pair pair;
  pair.certificate.reset(
      PEM_read_bio_X509(source(identity.certificate).get(), nullptr, no_password, nullptr));
  if (!pair.certificate) return failure("read the certificate as PEM");
  pair.key.reset(PEM_read_bio_PrivateKey(source(identity.key).get(), nullptr, no_password, nullptr));
  if (!pair.key) return failure("read the key as PEM with no password");
  if (X509_check_private_key(pair.certificate.get(), pair.key.get()) != 1)
    return failure("use the key with the certificate");
  return pair;
}

std::string text_of(const Buffer& buffer) {
  char* data = nullptr;
  const long size = BIO_get_mem_data(buffer.get(), &data);
  return {data, static_cast<std::size_t>(size)};
}

bool extend(X509* certificate, X509* issuer, const Extensions& extensions) {
  X509V3_CTX context{};
  X509V3_set_ctx(&context, issuer, certificate, nullptr, nullptr, 0);
  for (const auto& [kind, value] : extensions) {
    const Owned<X509_EXTENSION, X509_EXTENSION_free> extension(
        X509V3_EXT_conf_nid(nullptr, &context, kind, value.c_str()));
    if (!extension || X509_add_ext(certificate, extension.get(), -1) != 1) return false;
  }
  return true;
}

// With no authority it signs itself.
Result<Identity> make(const Pair* authority, const std::string& common_name, Duration life,
                      Extensions extensions) {
  Pair made;
  made.certificate.reset(X509_new());
  made.key.reset(EVP_PKEY_Q_keygen(nullptr, nullptr, "EC", "P-256"));
  if (!made.certificate || !made.key) return failure("make a key");
  const Pair& signer = authority != nullptr ? *authority : made;
  X509* certificate = made.certificate.get();
  extensions.insert(extensions.end(),
                    {{NID_subject_key_identifier, "hash"}, {NID_authority_key_identifier, "keyid:always"}});
  std::uint64_t serial = 0;
  const Buffer certificate_text(BIO_new(BIO_s_mem()));
  const Buffer key_text(BIO_new(BIO_s_mem()));
  // A name of this type may be longer than 64 bytes, as a node's may. The start allows for slow clocks.
  const bool done =
      RAND_bytes(reinterpret_cast<unsigned char*>(&serial), sizeof serial) == 1 &&
      X509_set_version(certificate, X509_VERSION_3) == 1 &&
      ASN1_INTEGER_set_uint64(X509_get_serialNumber(certificate), serial | 1) == 1 &&
      X509_gmtime_adj(X509_getm_notBefore(certificate), -24h / 1s) != nullptr &&
      X509_gmtime_adj(X509_getm_notAfter(certificate), life / 1s) != nullptr &&
      X509_NAME_add_entry_by_NID(X509_get_subject_name(certificate), NID_commonName, V_ASN1_UTF8STRING,
                                 reinterpret_cast<const unsigned char*>(common_name.c_str()), -1, -1,
                                 0) == 1 &&
      X509_set_issuer_name(certificate, X509_get_subject_name(signer.certificate.get())) == 1 &&
      X509_set_pubkey(certificate, made.key.get()) == 1 &&
      extend(certificate, signer.certificate.get(), extensions) &&
      X509_sign(certificate, signer.key.get(), EVP_sha256()) > 0 &&
      PEM_write_bio_X509(certificate_text.get(), certificate) == 1 &&
      PEM_write_bio_PrivateKey(key_text.get(), made.key.get(), nullptr, nullptr, 0, nullptr, nullptr) == 1;
  if (!done) return failure("make a certificate for " + in_quotes(common_name));
  return Identity{text_of(certificate_text), text_of(key_text)};
}

Result<Identity> issue(const Identity& authority, const std::string& common_name, Duration life,
                       Extensions extensions) {
  ASSIGN_OR_RETURN(const Pair signer, parse(authority));
  extensions.insert(extensions.end(), {{NID_basic_constraints, "critical,CA:FALSE"},
                                       {NID_key_usage, "critical,digitalSignature"}});
  return make(&signer, common_name, life, std::move(extensions));
}

}  // namespace

Result<Identity> make_authority(const std::string& name) {
  return make(
      nullptr, name, kCertificateLife,
      {{NID_basic_constraints, "critical,CA:TRUE,pathlen:0"}, {NID_key_usage, "critical,keyCertSign"}});
}

Result<Identity> issue_for_server(const Identity& authority, const std::vector<std::string>& hosts,
                                  Duration life) {
  std::vector<std::string> names;
  for (const std::string& host : hosts) {
    const Owned<ASN1_OCTET_STRING, ASN1_OCTET_STRING_free> address(a2i_IPADDRESS(host.c_str()));
    names.push_back((address ? "IP:" : "DNS:") + host);
  }
  return issue(
      authority, "Plimsoll server", life,
      {{NID_ext_key_usage, "serverAuth"}, {NID_subject_alt_name, fmt::format("{}", fmt::join(names, ","))}});
}

Result<Identity> issue_for_client(const Identity& authority, const std::string& common_name, Duration life) {
  return issue(authority, common_name, life, {{NID_ext_key_usage, "clientAuth"}});
}

Result<WallTime> expiry_of(const Identity& identity) {
  ASSIGN_OR_RETURN(const Pair pair, parse(identity));
  std::tm end{};
  if (ASN1_TIME_to_tm(X509_get0_notAfter(pair.certificate.get()), &end) != 1)
    return failure("read when the certificate ends");
  return WallClock::from_time_t(std::min(::timegm(&end), WallClock::to_time_t(WallTime::max())));
}

bool present(SSL_CTX& server, const Identity& identity) {
  const Result<Pair> pair = parse(identity);
  return pair.ok() && SSL_CTX_use_certificate(&server, pair->certificate.get()) == 1 &&
         SSL_CTX_use_PrivateKey(&server, pair->key.get()) == 1;
}

bool demand_certificates(SSL_CTX& server, const std::string& authorities) {
  X509_STORE* store = SSL_CTX_get_cert_store(&server);
  const Buffer text = source(authorities);
  bool any = false;
  while (const Owned<X509, X509_free> authority{PEM_read_bio_X509(text.get(), nullptr, no_password, nullptr)})
    any = X509_STORE_add_cert(store, authority.get()) == 1 || any;
  ERR_clear_error();
  SSL_CTX_set_verify(&server, SSL_VERIFY_PEER | SSL_VERIFY_FAIL_IF_NO_PEER_CERT, nullptr);
  // No session is resumed, so each client is verified afresh.
  SSL_CTX_set_session_cache_mode(&server, SSL_SESS_CACHE_OFF);
  SSL_CTX_set_options(&server, SSL_OP_NO_TICKET);
  SSL_CTX_set_num_tickets(&server, 0);
  // As in Kubernetes, an authority need not be a root.
  return any && X509_STORE_set_flags(store, X509_V_FLAG_PARTIAL_CHAIN) == 1;
}

std::string client_name(const SSL& connection) {
  const X509* certificate = SSL_get0_peer_certificate(&connection);
  if (certificate == nullptr || SSL_get_verify_result(&connection) != X509_V_OK) return "";
  std::array<char, 256> name{};
  const int size = X509_NAME_get_text_by_NID(X509_get_subject_name(certificate), NID_commonName, name.data(),
                                             static_cast<int>(name.size()));
  return {name.data(), static_cast<std::size_t>(std::max(size, 0))};
}

// gRPC has no such option and hides its connections, but OpenSSL announces each one that is made.
void release_idle_tls_buffers() {
  const auto on_new = [](void* connection, void*, CRYPTO_EX_DATA*, int, long, void*) {
    SSL_set_mode(static_cast<SSL*>(connection), SSL_MODE_RELEASE_BUFFERS);
  };
  SSL_get_ex_new_index(0, nullptr, on_new, nullptr, nullptr);
}

}  // namespace plimsoll::aggregator
