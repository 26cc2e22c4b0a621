// Certificates for tests, made in this process. All text is PEM.
#pragma once

#include <string>
#include <string_view>

namespace reconq::test {

struct TestIdentity {
  std::string certificate;
  std::string key;
};

class TestAuthority {
 public:
  TestAuthority();

  [[nodiscard]] const std::string& certificate() const { return own_.certificate; }
  /// `names` is such as "IP:127.0.0.1,DNS:example.test".
  [[nodiscard]] TestIdentity issue(const std::string& common_name,
                                   const std::string& names = {}) const;

 private:
  TestIdentity own_;
};

std::string base64_of(std::string_view bytes);

}  // namespace reconq::test
