#include "kube/watch/selector.hpp"

#include <algorithm>
#include <charconv>
#include <optional>
#include <string>
#include <string_view>

#include "kube/text.hpp"

namespace reconq::detail::kube {
namespace {

Match match_if(bool condition) { return condition ? Match::yes : Match::no; }

/// Removes `prefix` and the blanks after it, if the text starts with that.
bool consume(std::string_view& text, std::string_view prefix) {
  if (!text.starts_with(prefix)) return false;
  text = without_blanks(text.substr(prefix.size()));
  return true;
}

std::optional<std::int64_t> integer_in(std::string_view text) {
  std::int64_t value = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), value);
  return error == std::errc() && end == text.end() ? std::optional(value) : std::nullopt;
}

/// `set` is such as "(a, b)". An empty item stands for an empty value.
bool is_in(std::string_view set, std::string_view value) {
  for (set.remove_prefix(1); !set.empty();) {
    const std::size_t end = std::min(set.find(','), set.size() - 1);
    if (without_blanks(set.substr(0, end)) == value) return true;
    set.remove_prefix(end + 1);
  }
  return false;
}

Match match_label(std::string_view term, const Object& object) {
  if (consume(term, "!")) return match_if(!object.label(term));
  const std::size_t end = std::min(term.find_first_of("!=<>( \t\r\n"), term.size());
  const std::optional<std::string_view> value = object.label(term.substr(0, end));
  std::string_view rest = without_blanks(term.substr(end));
  if (rest.empty()) return match_if(value.has_value());
  if (consume(rest, "==") || consume(rest, "=")) return match_if(value == rest);
  if (consume(rest, "!=")) return match_if(value != rest);
  if (const bool in = consume(rest, "in"); in || consume(rest, "notin")) {
    if (!rest.starts_with('(') || !rest.ends_with(')')) return Match::unknown;
    return match_if((value && is_in(rest, *value)) == in);
  }
  if (const bool above = consume(rest, ">"); above || consume(rest, "<")) {
    const auto number = integer_in(value.value_or(""));
    const auto bound = integer_in(rest);
    if (number && bound) return match_if(above ? *number > *bound : *number < *bound);
    return bound ? Match::no : Match::unknown;
  }
  return Match::unknown;
}

Match match_field(std::string_view term, const Object& object) {
  const std::size_t end = term.find_first_of("!=");
  if (end == std::string_view::npos) return Match::unknown;
  Json field = object.json();
  for (const std::string& name : pieces_of(term.substr(0, end), '.')) field = field[name];
  if (!field.has_value() || field.type() > Json::Type::string) return Match::unknown;
  const std::string value =
      field.string() ? std::string(field.string().value_or("")) : field.dump();
  const bool negated = term[end] == '!';
  const std::size_t operator_size = negated || term.substr(end).starts_with("==") ? 2 : 1;
  term.remove_prefix(std::min(end + operator_size, term.size()));
  return match_if((value == term) != negated);
}

/// The weakest answer over the terms, which commas outside parentheses separate.
Match match_terms(std::string_view selector, const auto& match_term) {
  Match result = Match::yes;
  while (!selector.empty()) {
    std::size_t end = selector.find_first_of(",(");
    if (end != std::string_view::npos && selector[end] == '(') {
      end = selector.find(',', selector.find(')', end));
    }
    end = std::min(end, selector.size());
    result = std::min(result, match_term(selector.substr(0, end)));
    selector.remove_prefix(std::min(end + 1, selector.size()));
  }
  return result;
}

}  // namespace

Match match(const Selection& selection, const Object& object) {
  const Match labels = match_terms(without_blanks(selection.labels), [&](std::string_view term) {
    return match_label(without_blanks(term), object);
  });
  // In a field's value, a backslash escapes and a parenthesis is text.
  if (selection.fields.find_first_of("\\(") != std::string::npos) {
    return std::min(labels, Match::unknown);
  }
  return std::min(labels, match_terms(selection.fields, [&](std::string_view term) {
                    return match_field(term, object);
                  }));
}

}  // namespace reconq::detail::kube
