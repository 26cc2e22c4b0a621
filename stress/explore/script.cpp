#include "script.hpp"

#include <algorithm>
#include <map>
#include <set>
#include <sstream>
#include <stdexcept>
#include <utility>

namespace reconq::explore {
namespace {

std::vector<std::string> split(const std::string& text, char separator) {
  std::vector<std::string> parts;
  std::istringstream stream(text + separator);
  for (std::string part; std::getline(stream, part, separator);) parts.push_back(part);
  return parts;
}

ScriptOptions parse_options(const std::string& text) {
  ScriptOptions options;
  const std::map<std::string, bool*> flags{
      {"manual", &options.manual},   {"clear", &options.clear},
      {"wait", &options.wait},       {"debounce", &options.debounce},
      {"timed", &options.timed},     {"bounded", &options.bounded},
      {"strict", &options.strict},   {"capped", &options.capped},
      {"rate", &options.rate},       {"controller", &options.controller},
      {"failing", &options.failing}, {"paired", &options.paired},
      {"down", &options.down},       {"batch", &options.batch},
      {"moved", &options.moved},     {"hook", &options.hook},
      {"loop", &options.loop}};
  std::istringstream words(text);
  for (std::string word; words >> word;) {
    if (!flags.contains(word)) throw std::invalid_argument("unknown option: " + word);
    *flags.at(word) = true;
  }
  return options;
}

void modify(ReferenceQueue::Add& add, const std::string& word) {
  if (word == "low" || word == "high") {
    add.priority = word == "low" ? Priority::low : Priority::high;
  } else if (word == "a" || word == "b") {
    add.tenant = word == "a" ? 1 : 2;
  } else if (word == "replace" || word == "latest") {
    add.deadline = word == "replace" ? Deadline::replace : Deadline::latest;
  } else if (word == "reset") {
    add.reset_backoff = true;
  } else if (word == "supersede") {
    add.supersede = true;
  } else if (word == "resync") {
    add.resync = true;
  } else if (word.size() == 2 && word[0] == 'r' && word[1] >= '1' && word[1] <= '9') {
    add.reasons |= static_cast<std::uint16_t>(1U << static_cast<unsigned>(word[1] - '1'));
  } else {
    throw std::invalid_argument("unknown option of an add: " + word);
  }
}

void parse_call(const std::string& text, std::vector<Op>& ops) {
  std::istringstream words(text);
  std::string word;
  if (!(words >> word)) return;
  const auto* verb = std::ranges::find(kVerbs, word, &VerbInfo::name);
  if (verb == kVerbs.end()) throw std::invalid_argument("unknown verb: " + word);

  Op op{.verb = static_cast<Verb>(verb - kVerbs.begin()), .keys = verb->has_key ? 1 : 0};
  if (verb->has_key) words >> op.key;
  int last = op.key;
  if (verb->has_key && !words.eof() && words.peek() == '-') words.ignore() >> last;
  if (verb->has_number) words >> op.number;
  if (!words || op.key < 0 || last < op.key || last >= kMaxKeys || op.number < 0) {
    throw std::invalid_argument("bad numbers in: " + text);
  }
  int times = 1;
  while (words >> word) {
    if (word.starts_with('x')) {
      times = std::stoi(word.substr(1));
    } else if (word == "e1" || word == "e2") {
      op.error = word == "e1" ? 1 : 2;
    } else {
      modify(op.options, word);
    }
  }
  if (op.verb == Verb::add_many) op.keys = std::exchange(last, op.key) - op.key + 1;
  for (; op.key <= last; ++op.key) ops.insert(ops.end(), static_cast<std::size_t>(times), op);
}

std::vector<Op> parse_calls(const std::string& text) {
  std::vector<Op> ops;
  for (const std::string& call : split(text, ',')) parse_call(call, ops);
  return ops;
}

std::vector<Op> all_ops(const Script& script) {
  std::vector<Op> ops = script.setup;
  for (const Script::Actor& actor : script.actors) {
    ops.insert(ops.end(), actor.prelude.begin(), actor.prelude.end());
    ops.insert(ops.end(), actor.ops.begin(), actor.ops.end());
  }
  return ops;
}

}  // namespace

Script::Script(std::string source) : text(std::move(source)) {
  const std::vector<std::string> parts = split(text, ';');
  if (parts.size() != 3) throw std::invalid_argument("a script has three parts: " + text);
  options = parse_options(parts[0]);
  setup = parse_calls(parts[1]);
  for (const std::string& thread : split(parts[2], '|')) {
    const std::vector<std::string> halves = split(thread, '>');
    actors.push_back(
        {parse_calls(halves.size() > 1 ? halves.front() : ""), parse_calls(halves.back())});
  }
  if (actors.size() > kMaxActors) throw std::invalid_argument("too many threads in: " + text);

  std::set<int> named;
  by_tenant = options.cap() != 0 || options.rate;
  for (const Op& op : all_ops(*this)) {
    for (int key = op.key; op.names(key); ++key) named.insert(key);
    by_tenant |= op.options.tenant != 0;
    by_priority |= op.options.priority.has_value() || op.options.resync;
    if (op.verb >= Verb::wait_settled && !options.controller) {
      throw std::invalid_argument(std::string(name_of(op.verb)) + " needs a controller");
    }
  }
  has_outages = options.down || uses(Verb::unavailable);
  keys.assign(named.begin(), named.end());
}

bool Script::uses(Verb verb) const {
  return std::ranges::count(all_ops(*this), verb, &Op::verb) != 0;
}

}  // namespace reconq::explore
