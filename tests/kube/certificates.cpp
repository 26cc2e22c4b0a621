#include "kube/certificates.hpp"

#include <openssl/evp.h>
#include <openssl/pem.h>
#include <openssl/x509v3.h>

#include <memory>
#include <stdexcept>

namespace reconq::test {
namespace {

template <class Type>
std::unique_ptr<Type, void (*)(Type*)> owned(Type* made, void (*release)(Type*)) {
  if (made == nullptr) throw std::runtime_error("OpenSSL failed to make part of a certificate");
  return {made, release};
}

auto memory_of(const std::string& text) {
  return owned(BIO_new_mem_buf(text.data(), static_cast<int>(text.size())), BIO_free_all);
}

std::string text_of(BIO* memory) {
  char* bytes = nullptr;
  const long size = BIO_get_mem_data(memory, &bytes);
  return {bytes, static_cast<std::size_t>(size)};
}

/// With no issuer, an authority that signs itself.
TestIdentity make_identity(const std::string& name, const std::string& names,
                           const TestIdentity* issuer) {
  const auto key = owned(EVP_PKEY_Q_keygen(nullptr, nullptr, "EC", "P-256"), EVP_PKEY_free);
  const auto made = owned(X509_new(), X509_free);
  X509_set_version(made.get(), 2);
  ASN1_INTEGER_set(X509_get_serialNumber(made.get()), issuer == nullptr ? 1 : 2);
  X509_gmtime_adj(X509_getm_notBefore(made.get()), -3600);
  X509_gmtime_adj(X509_getm_notAfter(made.get()), 86400);
  X509_set_pubkey(made.get(), key.get());
  X509_NAME_add_entry_by_txt(X509_get_subject_name(made.get()), "CN", MBSTRING_ASC,
                             reinterpret_cast<const unsigned char*>(name.c_str()), -1, -1, 0);
  const auto extend = [&](int id, const char* value, X509* parent = nullptr) {
    X509V3_CTX context{};
    X509V3_set_ctx(&context, parent, made.get(), nullptr, nullptr, 0);
    const auto extension =
        owned(X509V3_EXT_conf_nid(nullptr, &context, id, value), X509_EXTENSION_free);
    X509_add_ext(made.get(), extension.get(), -1);
  };
  if (!names.empty()) extend(NID_subject_alt_name, names.c_str());
  if (issuer == nullptr) {
    extend(NID_basic_constraints, "critical,CA:TRUE");
    // As in a cluster, this tells apart two authorities of one name.
    extend(NID_subject_key_identifier, "hash");
    X509_set_issuer_name(made.get(), X509_get_subject_name(made.get()));
    X509_sign(made.get(), key.get(), EVP_sha256());
  } else {
    const auto parent =
        owned(PEM_read_bio_X509(memory_of(issuer->certificate).get(), nullptr, nullptr, nullptr),
              X509_free);
    const auto signer =
        owned(PEM_read_bio_PrivateKey(memory_of(issuer->key).get(), nullptr, nullptr, nullptr),
              EVP_PKEY_free);
    X509_set_issuer_name(made.get(), X509_get_subject_name(parent.get()));
    extend(NID_authority_key_identifier, "keyid", parent.get());
    X509_sign(made.get(), signer.get(), EVP_sha256());
  }
  const auto certificate_text = owned(BIO_new(BIO_s_mem()), BIO_free_all);
  const auto key_text = owned(BIO_new(BIO_s_mem()), BIO_free_all);
  PEM_write_bio_X509(certificate_text.get(), made.get());
  PEM_write_bio_PrivateKey(key_text.get(), key.get(), nullptr, nullptr, 0, nullptr, nullptr);
  return {.certificate = text_of(certificate_text.get()), .key = text_of(key_text.get())};
}

}  // namespace

TestAuthority::TestAuthority() : own_(make_identity("test authority", "", nullptr)) {}

TestIdentity TestAuthority::issue(const std::string& common_name, const std::string& names) const {
  return make_identity(common_name, names, &own_);
}

std::string base64_of(std::string_view bytes) {
  std::string text(bytes.size() / 3 * 4 + 5, '\0');
  const int size = EVP_EncodeBlock(reinterpret_cast<unsigned char*>(text.data()),
                                   reinterpret_cast<const unsigned char*>(bytes.data()),
                                   static_cast<int>(bytes.size()));
  text.resize(static_cast<std::size_t>(size));
  return text;
}

}  // namespace reconq::test
