// Reads one page of a list from pieces of any size, and gives out each item as it arrives.
#pragma once

#include <cstddef>
#include <cstdint>
#include <exception>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "kube/json/json_framer.hpp"
#include "kube/json/reply_parser.hpp"

namespace reconq::detail::kube {

struct PageEnd {
  std::string resource_version;
  std::string continue_token;  ///< Empty on the last page.
};

class ListReader {
 public:
  /// Each item has a name, and the apiVersion and kind that the list implies. So an item that
  /// lacks them and comes before the list's own waits for finish(), with those that follow it.
  using OnItem = std::function<void(Object&&)>;
  /// For an item that is too large or too deep: its name, namespace, uid and resource version, and
  /// an Error that says so.
  using OnUnreadable = std::function<void(const Object&, const std::exception_ptr&)>;

  ListReader(std::string during, std::size_t max_object_bytes, OnItem on_item,
             OnUnreadable on_unreadable);

  /// Both throw an Error of kind bad_reply, or what a callback threw. It is then spent.
  void read(std::string_view bytes);
  PageEnd finish(bool needs_version = true);

 private:
  /// What comes next. Those from `name` on are whole values, and the others single characters.
  enum class Next : std::uint8_t {
    list,
    first_name,
    later_name,
    colon,
    member_start,
    member_end,
    first_item,
    later_item,
    item_end,
    nothing,
    name,
    member,
    item,
  };

  /// False if `c` starts a value, and so is not used up.
  bool step(char c);
  void take_name(simdjson::dom::element name);
  void take_member(simdjson::dom::element value);
  void take_item(simdjson::dom::element value);
  [[nodiscard]] std::string text_of(simdjson::dom::element value, std::string_view name) const;

  ReplyParser parser_;
  OnItem on_item_;
  OnUnreadable on_unreadable_;
  JsonFramer framer_;
  Next next_ = Next::list;
  std::string member_;
  std::optional<std::string> api_version_;
  std::optional<std::string> kind_;
  std::optional<PageEnd> end_;
  bool has_items_ = false;
  TypeMeta item_type_;
  std::vector<Object> untyped_;
};

}  // namespace reconq::detail::kube
