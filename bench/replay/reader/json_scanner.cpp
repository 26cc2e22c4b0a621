#include "reader/json_scanner.hpp"

#include <utility>

namespace reconq::replay {
namespace {

bool is_digit(int c) { return c >= '0' && c <= '9'; }

bool is_hex_digit(int c) { return is_digit(c) || (c >= 'a' && c <= 'f') || (c >= 'A' && c <= 'F'); }

// Wider than the grammar, so that a message can show the whole of a wrong word.
bool is_scalar_byte(int c) {
  return is_digit(c) || (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || c == '+' || c == '-' ||
         c == '.';
}

bool is_number(std::string_view rest) {
  const auto accept = [&](std::string_view any_of) {
    if (rest.empty() || any_of.find(rest.front()) == std::string_view::npos) return false;
    rest.remove_prefix(1);
    return true;
  };
  const auto digits = [&] {
    const std::size_t before = rest.size();
    while (!rest.empty() && is_digit(rest.front())) rest.remove_prefix(1);
    return rest.size() < before;
  };
  accept("-");
  if (!accept("0") && !digits()) return false;
  if (accept(".") && !digits()) return false;
  if (accept("eE")) {
    accept("+-");
    if (!digits()) return false;
  }
  return rest.empty();
}

}  // namespace

int JsonScanner::peek() {
  const int byte = text_->skip_space();
  if (byte == Lookahead::kEnd) cut_off();
  return byte;
}

// It recurses, but open() bounds the depth.
void JsonScanner::value() {
  const int first = peek();
  if (first == '"') {
    string();
  } else if (first == '{' || first == '[') {
    const bool is_object = first == '{';
    for (bool go_on = open(); go_on; go_on = more(is_object ? '}' : ']')) {
      if (is_object) member_name();
      value();
    }
  } else if (is_scalar_byte(first)) {
    scalar();
  } else {
    unexpected("a value", first);
  }
}

bool JsonScanner::open() {
  const bool is_object = peek() == '{';
  if (depth_ == options_.max_depth) {
    throw Fault(text_->line(), "the record is nested deeper than the limit of " +
                                   std::to_string(options_.max_depth) + " levels");
  }
  take(is_object ? '{' : '[');
  const char closer = is_object ? '}' : ']';
  if (peek() == closer) {
    take(closer);
    return false;
  }
  ++depth_;
  return true;
}

std::string_view JsonScanner::member_name() {
  if (const int quote = peek(); quote != '"') unexpected("a field name in double quotes", quote);
  const std::size_t start = copy_.size();
  string();
  const std::size_t length = copy_.size() - start;
  if (const int colon = peek(); colon != ':') unexpected("':'", colon);
  take(':');
  return {copy_.data() + start, length};
}

bool JsonScanner::more(char closer, bool keep_comma) {
  const int byte = peek();
  if (byte == ',') {
    take(',');
    if (!keep_comma) copy_.pop_back();
    return true;
  }
  if (byte != closer) unexpected(closer == '}' ? "',' or '}'" : "',' or ']'", byte);
  take(closer);
  --depth_;
  return false;
}

JsonScanner::Origin JsonScanner::begin_record() {
  peek();
  const int second = text_->bytes().peek(1);
  return std::exchange(origin_,
                       {.line = text_->line(), .indented = second == '\n' || second == '\r'});
}

void JsonScanner::string() {
  const std::size_t start = copy_.size();
  unsigned all_bits = 0;
  take('"');
  for (;;) {
    const std::string_view chunk = text_->bytes().available();
    std::size_t length = 0;
    for (; length < chunk.size(); ++length) {
      const auto byte = static_cast<unsigned char>(chunk[length]);
      if (byte == '"' || byte == '\\' || byte < ' ') break;
      all_bits |= byte;
    }
    take(chunk.substr(0, length));
    const int next = peek_in_token();
    if (next == '"') break;
    if (next == '\\') {
      escape();
    } else if (next == '\n' || next == '\r') {
      malformed("the line is cut off inside a string");
    } else if (next < ' ') {
      malformed("binary data or a control character in a string");
    }
  }
  take('"');
  if (all_bits >= 0x80 && !is_utf8(std::string_view(copy_).substr(start))) {
    malformed("invalid UTF-8 in a string");
  }
}

void JsonScanner::escape() {
  take('\\');
  const int letter = peek_in_token();
  if (std::string_view(R"("\/bfnrtu)").find(static_cast<char>(letter)) == std::string_view::npos) {
    unexpected("an escape after '\\'", letter);
  }
  take(static_cast<char>(letter));
  for (int i = 0; letter == 'u' && i < 4; ++i) {
    const int digit = peek_in_token();
    if (!is_hex_digit(digit)) unexpected("four hex digits after '\\u'", digit);
    take(static_cast<char>(digit));
  }
}

void JsonScanner::scalar() {
  const std::size_t start = copy_.size();
  for (int byte = peek_in_token(); is_scalar_byte(byte); byte = peek_in_token()) {
    take(static_cast<char>(byte));
  }
  const std::string_view word = std::string_view(copy_).substr(start);
  if (word != "true" && word != "false" && word != "null" && !is_number(word)) {
    malformed("expected a value, found " + excerpt(word));
  }
}

void JsonScanner::take(std::string_view bytes) {
  if (bytes.size() > options_.max_record_bytes - copy_.size()) too_large();
  copy_ += bytes;
  text_->bytes().skip(bytes.size());
}

void JsonScanner::take(char byte) {
  if (copy_.size() == options_.max_record_bytes) too_large();
  copy_ += byte;
  text_->bytes().skip(1);
}

int JsonScanner::peek_in_token() {
  const int byte = text_->bytes().peek();
  if (byte == Lookahead::kEnd) cut_off();
  return byte;
}

void JsonScanner::unexpected(std::string_view wanted, int found) const {
  malformed("expected " + std::string(wanted) + ", found " +
            excerpt(std::string(1, static_cast<char>(found))));
}

void JsonScanner::malformed(const std::string& cause) const {
  const std::uint64_t line = text_->line();
  if (line == origin_.line) throw Fault(line, "malformed JSON: " + cause);
  if (origin_.indented) {
    throw Fault(line, "malformed JSON: " + cause + ", in the record that begins on line " +
                          std::to_string(origin_.line));
  }
  // A one-line record that was cut short shows only on a later line, which is not to blame.
  throw Fault(origin_.line,
              "the record is cut off or malformed: " + cause + " on line " + std::to_string(line));
}

void JsonScanner::cut_off() const {
  throw Fault(origin_.line, "the record is cut off: the input ends inside it");
}

void JsonScanner::too_large() const {
  throw Fault(origin_.line, "the record is larger than the limit of " +
                                std::to_string(options_.max_record_bytes) + " bytes");
}

}  // namespace reconq::replay
