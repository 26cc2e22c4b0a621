#include "kube/watch/own_writes.hpp"

#include <exception>
#include <optional>
#include <utility>

#include <reconq/detail/log.hpp>

#include "kube/path.hpp"
#include "kube/resource_version.hpp"
#include "kube/watch/listing.hpp"
#include "kube/watch/selector.hpp"

namespace reconq::detail::kube {
namespace {

bool follows(const Follower& follower, const Resource& resource, std::string_view key) {
  const std::string& only = follower.selection.namespace_name;
  return follower.resource.plural == resource.plural &&
         group_of(follower.resource.api_version) == group_of(resource.api_version) &&
         (only.empty() || key.starts_with(only + '/'));
}

/// As against a Status, a Scale or the like.
bool replies_with_object(const Written& written) {
  const Object& reply = written.reply;
  const std::string_view api_version = reply.api_version();  // A test's reply may have none.
  return (api_version.empty() || api_version == written.resource.api_version) &&
         reply.kind() != "Status" && number_of_version(reply.resource_version()) != 0;
}

/// The server deletes an object in the write that takes away its last reason to stay, and replies
/// as if it were still there.
bool is_gone(const Written& written) {
  const Object& object = written.reply;
  if (!object.deleting()) return written.is_delete;
  const bool is_namespace = written.resource.api_version == "v1" && object.kind() == "Namespace";
  return object.finalizers().empty() &&
         object["metadata"]["deletionGracePeriodSeconds"].integer().value_or(0) == 0 &&
         !(is_namespace && object["spec"]["finalizers"][0].has_value());
}

/// What the reply alone tells a source, if anything.
std::optional<OwnWrite> read_reply(const Follower& follower, const Written& written,
                                   const std::string& key) {
  const Object& reply = written.reply;
  const bool has_object = replies_with_object(written);
  const bool same_schema = follower.resource.api_version == written.resource.api_version;
  if (has_object ? is_gone(written) : written.is_delete) {
    const std::size_t identity =
        identity_of(has_object ? reply.uid() : reply["details"]["uid"].string().value_or(""));
    if (identity == kNoIdentity) return std::nullopt;
    return OwnWrite{.kind = OwnWrite::Kind::deleted,
                    .key = key,
                    .object = has_object && same_schema ? std::optional(reply) : std::nullopt,
                    .identity = identity};
  }
  if (!has_object || !same_schema) return std::nullopt;
  OwnWrite write{.key = key, .version = number_of_version(reply.resource_version())};
  const Match matches = match(follower.selection, reply);
  if (matches == Match::no) write.kind = OwnWrite::Kind::absent;
  if (matches == Match::unknown) write.kind = OwnWrite::Kind::present_if_stored;
  if (matches != Match::no) write.object = reply;
  return write;
}

/// Lists that one name with the source's own selectors, which needs no right that it lacks.
std::optional<OwnWrite> look_up(Transport& transport, const Follower& follower,
                                const std::string& key, const RequestDeadline& deadline) try {
  const std::size_t slash = key.find('/');
  Selection selection = follower.selection;
  if (slash != std::string::npos) selection.namespace_name = key.substr(0, slash);
  selection.fields += selection.fields.empty() ? "metadata.name=" : ",metadata.name=";
  for (const char letter : key.substr(slash + 1)) {
    if (letter == '\\' || letter == ',' || letter == '=') selection.fields += '\\';
    selection.fields += letter;
  }
  OwnWrite write{.key = key};
  write.version = number_of_version(
      list_all(transport,
               {.path = selection_path(follower.resource, selection),
                .stop = deadline.stop,
                .timeout = deadline.at - RequestDeadline::now(),
                .on_item = [&](Object&& object) { write.object = std::move(object); },
                .on_unreadable = [](const Object&,
                                    const std::exception_ptr& why) { std::rethrow_exception(why); },
                .on_restart = [&] { write.object.reset(); }}));
  if (!write.object) write.kind = OwnWrite::Kind::absent;
  return write;
} catch (const Error& error) {
  if (error.kind() == Error::Kind::cancelled) throw;
  log(LogLevel::warning, kLogSource, key,
      concat({"an informer may lack this write until its watch brings it: ", error.what()}));
  return std::nullopt;
}

void pass_on(Transport& transport, Follower& follower, const Written& written,
             const std::string& key) {
  std::optional<OwnWrite> write = read_reply(follower, written, key);
  const bool certain = write && write->kind != OwnWrite::Kind::present_if_stored;
  if (certain && follower.submit(*std::exchange(write, std::nullopt), written.deadline)) return;
  if (auto found = look_up(transport, follower, key, written.deadline)) write = std::move(found);
  if (write) follower.submit(std::move(*write), written.deadline);
}

}  // namespace

OwnWrites::Subscription::Subscription(OwnWrites& writes, std::shared_ptr<Follower> follower,
                                      bool wanted)
    : writes_(writes), follower_(std::move(follower)) {
  const std::lock_guard lock(writes.mutex_);
  if (wanted) writes.followers_.push_back(follower_);
}

OwnWrites::Subscription::~Subscription() {
  follower_->close();
  const std::lock_guard lock(writes_.mutex_);
  std::erase(writes_.followers_, follower_);
}

void OwnWrites::publish(Transport& transport, const Written& written) {
  if (written.subresource == "token") return;  // It changes nothing.
  const bool names_it = written.subresource.empty() && replies_with_object(written);
  const std::string key = names_it ? written.reply.key() : std::string(written.key);
  if (key.empty() || key.ends_with('/')) return;
  std::unique_lock lock(mutex_);
  const std::vector<std::shared_ptr<Follower>> followers = followers_;
  lock.unlock();
  std::exception_ptr failure;  // One informer that is stuck must not keep the write from others.
  for (const std::shared_ptr<Follower>& follower : followers) {
    try {
      if (follows(*follower, written.resource, key)) pass_on(transport, *follower, written, key);
    } catch (const Error&) {
      if (!failure) failure = std::current_exception();
    }
  }
  if (failure) std::rethrow_exception(failure);
}

}  // namespace reconq::detail::kube
