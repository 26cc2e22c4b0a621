#include "kube/relay.hpp"

#include <arpa/inet.h>
#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#include <array>
#include <string_view>

namespace reconq::test {
namespace {

using namespace std::string_view_literals;

sockaddr_in loopback_port(int port) {
  sockaddr_in address{};
  address.sin_family = AF_INET;
  address.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
  address.sin_port = htons(static_cast<std::uint16_t>(port));
  return address;
}

template <class Address>
bool listen_on(int socket, Address& address) {
  socklen_t size = sizeof address;
  auto* const generic = reinterpret_cast<sockaddr*>(&address);
  return bind(socket, generic, size) == 0 && listen(socket, 1) == 0 &&
         getsockname(socket, generic, &size) == 0;
}

/// Zeros stand for what never came.
std::string receive_all(int socket, std::size_t count) {
  std::string bytes(count, '\0');
  recv(socket, bytes.data(), count, MSG_WAITALL);
  return bytes;
}

void send_all(int socket, std::string_view bytes) {
  send(socket, bytes.data(), bytes.size(), MSG_NOSIGNAL);
}

std::string greet_http(int client) {
  std::string head;
  while (!head.ends_with("\r\n\r\n") && !head.ends_with('\0')) head += receive_all(client, 1);
  send_all(client, "HTTP/1.1 200 OK\r\n\r\n");
  return head;
}

/// "NAME:PASSWORD@HOST:PORT", by RFC 1928 and RFC 1929.
std::string greet_socks(int client) {
  const auto byte = [&] { return static_cast<unsigned char>(receive_all(client, 1)[0]); };
  const auto counted = [&] { return receive_all(client, byte()); };
  byte();     // The version,
  counted();  // and the methods on offer.
  send_all(client, "\5\2");
  byte();
  std::string said = counted() + ':';
  said += counted() + '@';
  send_all(client, "\1\0"sv);
  if (receive_all(client, 4) != "\5\1\0\3"sv) return "no connect to a host name";
  said += counted() + ':';
  const int high = byte();
  said += std::to_string((high * 256) + byte());
  send_all(client, "\5\0\0\1\0\0\0\0\0\0"sv);
  return said;
}

void pass_bytes(int a, int b) {
  std::array<pollfd, 2> ends{{{a, POLLIN, 0}, {b, POLLIN, 0}}};
  std::array<char, 16384> block{};
  while (poll(ends.data(), ends.size(), -1) > 0) {
    const bool from_a = ends[0].revents != 0;
    const ssize_t count = recv(from_a ? a : b, block.data(), block.size(), 0);
    if (count <= 0) return;
    send_all(from_a ? b : a, {block.data(), static_cast<std::size_t>(count)});
  }
}

}  // namespace

Relay::Relay(Kind kind, int to_port)
    : listener_(socket(kind == Kind::ipv6 ? AF_INET6 : AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0)) {
  if (kind == Kind::ipv6) {
    sockaddr_in6 address{};
    address.sin6_family = AF_INET6;
    address.sin6_addr = in6addr_loopback;
    if (listen_on(listener_, address)) port_ = ntohs(address.sin6_port);
  } else if (sockaddr_in address = loopback_port(0); listen_on(listener_, address)) {
    port_ = ntohs(address.sin_port);
  }
  thread_ = std::thread([this, kind, to_port] { serve(kind, to_port); });
}

Relay::~Relay() {
  shutdown(listener_, SHUT_RDWR);
  shutdown(client_, SHUT_RDWR);
  thread_.join();
  close(client_);
  close(listener_);
}

void Relay::serve(Kind kind, int to_port) {
  const int client = client_ = accept4(listener_, nullptr, nullptr, SOCK_CLOEXEC);
  if (client < 0) return;
  greeting_.set_value(kind == Kind::http     ? greet_http(client)
                      : kind == Kind::socks5 ? greet_socks(client)
                                             : "");
  const int server = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
  if (server < 0) return;
  const sockaddr_in address = loopback_port(to_port);
  if (connect(server, reinterpret_cast<const sockaddr*>(&address), sizeof address) == 0) {
    pass_bytes(client, server);
  }
  close(server);
}

}  // namespace reconq::test
