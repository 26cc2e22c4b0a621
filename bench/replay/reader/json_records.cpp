#include "reader/json_records.hpp"

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "reader/json_fields.hpp"
#include "reader/json_scanner.hpp"
#include "reader/meaning.hpp"

namespace reconq::replay {
namespace {

// kubectl prints a list's items before its kind, so they have to be read before it is known to be
// a list. Each item is delivered and dropped from the scanner's copy, which leaves "items":[].
// If they begin with something that is no record, the fault is held back, because the array may
// yet prove to be an ordinary field of a custom resource.
//
// Lists nest, so it recurses. JsonScanner::open() bounds the depth.
class RecordReader {
 public:
  RecordReader(Text& text, const KeySink& sink, const ReaderOptions& options)
      : text_(&text), sink_(&sink), max_key_bytes_(options.max_key_bytes), json_(text, options) {}

  void read_all() {
    for (int first = text_->skip_space_and_marks(); first != Lookahead::kEnd;
         first = text_->skip_space_and_marks()) {
      if (first != '{' && first != '[') {
        throw Fault(text_->line(), "expected a JSON record, found " + excerpt(rest_of_line()));
      }
      if (const Verdict verdict = record()) throw Fault(*verdict);
    }
  }

 private:
  // Nothing, or what is wrong with a record that is well-formed JSON and has been read to its end.
  using Verdict = std::optional<Fault>;

  struct Items {
    bool read = false;
    Verdict held_back{};
  };

  Verdict record() {
    const JsonScanner::Origin outer = json_.begin_record();
    const std::uint64_t line = text_->line();
    const std::size_t start = json_.copy().size();
    Verdict verdict;
    if (json_.peek() == '{') {
      verdict = object_record(line, start);
    } else if (json_.peek() == '[') {
      verdict = elements();
    } else {
      json_.value();
      verdict.emplace(line, "expected an object, found " + excerpt(copied_since(start)));
    }
    json_.copy().resize(start);
    json_.resume_record(outer);
    return verdict;
  }

  Verdict object_record(std::uint64_t line, std::size_t start) {
    const std::uint64_t events_before = events_;
    Items own;
    Items wrapped;
    members(own, &wrapped);
    const bool has_named_items = events_ != events_before;
    const RecordFields fields = parser_.parse(json_.copy(), start);
    const Meaning meaning = meaning_of(fields, has_named_items);

    if (meaning.kind == Meaning::Kind::invalid) return Fault(line, meaning.text);
    if (meaning.kind == Meaning::Kind::list) {
      const Items& items = meaning.wrapped ? wrapped : own;
      const Field& field = meaning.wrapped ? fields.wrapped.items : fields.own.items;
      if (is_set(field) && !items.read) return Fault(line, "the list has more than one kind");
      return items.held_back;
    }
    if (has_named_items) {
      return Fault(line,
                   "the record holds objects in its items, but is not a list; if it is one object, "
                   "put its kind before its items");
    }
    if (meaning.kind == Meaning::Kind::bookmark) return std::nullopt;
    if (const std::string problem = key_problem(meaning.text, max_key_bytes_); !problem.empty()) {
      return Fault(line, problem);
    }
    ++events_;
    (*sink_)(meaning.text);
    return std::nullopt;
  }

  // `wrapped` is null for what a watch event wraps, which cannot be another watch event.
  void members(Items& own, Items* wrapped) {
    bool list = true;
    bool watch_event = wrapped != nullptr;
    for (bool go_on = json_.open(); go_on; go_on = json_.more('}')) {
      const std::string_view name = parser_.unquote(json_.member_name());
      if (name == "items" && list && json_.peek() == '[') {
        own.read = true;
        if (Verdict verdict = elements(); verdict && !own.held_back) own.held_back = verdict;
      } else if (name == "object" && watch_event && json_.peek() == '{') {
        members(*wrapped, nullptr);
      } else if (name == "kind") {
        const std::size_t start = json_.copy().size();
        json_.value();
        const std::string_view kind = parser_.unquote(copied_since(start));
        list = may_be_list(kind);
        watch_event = watch_event && may_be_watch_event(kind);
      } else {
        json_.value();
      }
    }
  }

  Verdict elements() {
    const std::uint64_t events_before = events_;
    Verdict verdict;
    for (bool go_on = json_.open(); go_on; go_on = json_.more(']', /*keep_comma=*/false)) {
      if (verdict) {
        const std::size_t start = json_.copy().size();
        json_.value();
        json_.copy().resize(start);
        continue;
      }
      verdict = record();
      if (verdict && events_ != events_before) throw Fault(*verdict);
    }
    return verdict;
  }

  std::string_view copied_since(std::size_t start) {
    return std::string_view(json_.copy()).substr(start);
  }

  // Only as much of it as a message shows.
  std::string rest_of_line() {
    constexpr std::size_t kEnough = 64;
    std::string line;
    while (line.size() < kEnough) {
      const int byte = text_->bytes().peek(line.size());
      if (byte == Lookahead::kEnd || byte == '\n' || byte == '\r') break;
      line += static_cast<char>(byte);
    }
    return line;
  }

  Text* text_;
  const KeySink* sink_;
  std::size_t max_key_bytes_;
  JsonScanner json_;
  FieldParser parser_;
  std::uint64_t events_ = 0;
};

}  // namespace

void read_json_records(Text& text, const KeySink& sink, const ReaderOptions& options) {
  RecordReader(text, sink, options).read_all();
}

}  // namespace reconq::replay
