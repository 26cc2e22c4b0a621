// A proxy on loopback. Whatever it is asked for, it connects only to the port of 127.0.0.1 that it
// was given. It serves one connection, and its destructor hangs up.
#pragma once

#include <atomic>
#include <cstdint>
#include <future>
#include <string>
#include <thread>

namespace reconq::test {

class Relay {
 public:
  enum class Kind : std::uint8_t {
    http,    ///< By CONNECT.
    socks5,  ///< With a name and password, and a host name.
    ipv6,    ///< No proxy: it listens on ::1, and passes on every byte.
  };

  Relay(Kind kind, int to_port);
  Relay(const Relay&) = delete;
  Relay& operator=(const Relay&) = delete;
  ~Relay();

  /// 0 if this machine has no such loopback address.
  [[nodiscard]] int port() const { return port_; }
  /// Waits for what the client said before the tunnel began, and may be called once.
  std::string greeting() { return greeting_.get_future().get(); }

 private:
  void serve(Kind kind, int to_port);

  int listener_;
  int port_ = 0;
  std::atomic<int> client_{-1};
  std::promise<std::string> greeting_;
  std::thread thread_;
};

}  // namespace reconq::test
