#include "kube/path.hpp"

#include <algorithm>
#include <stdexcept>

#include "kube/text.hpp"

namespace reconq::detail::kube {
namespace {

[[noreturn]] void refuse_part(std::string_view what, std::string_view value, std::string_view why) {
  throw std::invalid_argument(
      concat({"reconq: the ", what, " \"", printable(value, 300), "\" ", why}));
}

bool is_lower_alnum(char c) { return (c >= 'a' && c <= 'z') || (c >= '0' && c <= '9'); }

bool is_api_word(std::string_view word, std::string_view punctuation) {
  return !word.empty() && is_lower_alnum(word.front()) && is_lower_alnum(word.back()) &&
         std::ranges::all_of(word, [&](char c) {
           return is_lower_alnum(c) || punctuation.find(c) != std::string_view::npos;
         });
}

void append_percent_escaped(std::string& out, std::string_view text) {
  for (const char c : text) {
    if (is_lower_alnum(c) || (c >= 'A' && c <= 'Z') || c == '-' || c == '.' || c == '_' ||
        c == '~') {
      out += c;
    } else {
      out += '%' + hex_of(c);
    }
  }
}

void append_segment(std::string& path, std::string_view what, std::string_view segment) {
  if (segment.empty()) refuse_part(what, segment, "is empty");
  if (segment == "." || segment == "..") refuse_part(what, segment, "is not allowed");
  // The server unescapes a path before it splits it.
  if (segment.find('/') != std::string_view::npos) refuse_part(what, segment, "has a slash");
  path += '/';
  append_percent_escaped(path, segment);
}

}  // namespace

std::string_view group_of(std::string_view api_version) noexcept {
  const std::size_t slash = api_version.find('/');
  return api_version.substr(0, slash == std::string_view::npos ? 0 : slash);
}

std::string collection_path(const Resource& resource, std::string_view namespace_name) {
  const std::string_view api = resource.api_version;
  const std::size_t slash = api.find('/');
  const bool core = slash == std::string_view::npos;
  if (core ? !is_api_word(api, "-")
           : !is_api_word(api.substr(0, slash), "-.") || !is_api_word(api.substr(slash + 1), "-")) {
    refuse_part("api_version", api, R"(is not of the form "v1" or "apps/v1")");
  }
  if (!is_api_word(resource.plural, "-")) {
    refuse_part("plural", resource.plural, R"(is not a lower-case word such as "configmaps")");
  }
  std::string path = concat({core ? "/api/" : "/apis/", api});
  if (!namespace_name.empty()) {
    path += "/namespaces";
    append_segment(path, "namespace", namespace_name);
  }
  path += '/';
  path += resource.plural;
  return path;
}

std::string object_path(const Resource& resource, std::string_view key,
                        std::string_view subresource) {
  const std::size_t slash = key.find('/');
  const bool bare = slash == std::string_view::npos;
  const std::string_view name = bare ? key : key.substr(slash + 1);
  if (slash == 0 || name.empty() || name.find('/') != std::string_view::npos) {
    refuse_part("key", key, R"(is not of the form "namespace/name" or "name")");
  }
  std::string path = collection_path(resource, bare ? std::string_view() : key.substr(0, slash));
  append_segment(path, "name", name);
  if (!subresource.empty()) append_segment(path, "subresource", subresource);
  return path;
}

std::string selection_path(const Resource& resource, const Selection& selection) {
  std::string path = collection_path(resource, selection.namespace_name);
  add_query(path, "labelSelector", selection.labels);
  add_query(path, "fieldSelector", selection.fields);
  return path;
}

void add_query(std::string& path, std::string_view name, std::string_view value) {
  if (value.empty()) return;
  path += path.find('?') == std::string::npos ? '?' : '&';
  path += name;
  path += '=';
  append_percent_escaped(path, value);
}

}  // namespace reconq::detail::kube
