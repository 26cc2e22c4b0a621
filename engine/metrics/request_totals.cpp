#include "metrics/request_totals.hpp"

#include <algorithm>
#include <string_view>
#include <utility>

#include "metrics/utf8.hpp"

namespace reconq::detail {
namespace {

void add_requests_of(const ClientSubject& client, RequestTotals::Counts& counts) {
  client.for_each_count([&](std::string_view code, std::string_view host, std::string_view method,
                            std::uint64_t count) {
    counts[{std::string(code), as_utf8(host), std::string(method)}] += count;
  });
}

}  // namespace

void RequestTotals::add(ClientSubject client) {
  retire_unused_clients();
  const auto is_copy = [&](const ClientSubject& old) {
    return old.transport.lock() == client.transport.lock();
  };
  if (std::ranges::none_of(clients_, is_copy)) clients_.push_back(std::move(client));
}

RequestTotals::Counts RequestTotals::read() {
  retire_unused_clients();
  Counts counts = retired_;
  for (const ClientSubject& client : clients_) add_requests_of(client, counts);
  return counts;
}

// Once we hold the last copy of a client, its counts are final. Dropping it closes its connections.
void RequestTotals::retire_unused_clients() {
  for (auto client = clients_.begin(); client != clients_.end();) {
    if (client->transport.use_count() > 1) {
      ++client;
      continue;
    }
    Counts counts = retired_;  // Work on a copy, so an exception counts nothing twice.
    add_requests_of(*client, counts);
    retired_ = std::move(counts);
    client = clients_.erase(client);
  }
}

}  // namespace reconq::detail
