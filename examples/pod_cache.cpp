// Keeps the pods of each node that carry a label, as a scheduler plugin does, from a recorded
// watch.
//
//   pod_cache [--label KEY=VALUE] [--gap FIRST LAST] [FILE]
//
// FILE has one watch event a line, and may be gzipped. --gap drops the connection for those lines,
// so that the pods deleted in them arrive as tombstones. Try --label app=crunch --gap 3000 3600.
#include <simdjson.h>
#include <zlib.h>

#include <charconv>
#include <cstddef>
#include <iostream>
#include <map>
#include <memory>
#include <set>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

#include <reconq/reconq.hpp>

namespace {

struct Pod {
  std::string version;
  std::string node;  // Empty until it is scheduled.
  std::set<std::string> labels;
};
using Watch = reconq::MemorySource<std::string, Pod>;

struct Arguments {
  std::string file = POD_CACHE_SAMPLE;
  std::string label = "tier=reclaimed";
  std::size_t gap_first = 0;
  std::size_t gap_last = 0;
};

std::size_t line_number(std::string_view text) {
  std::size_t number = 0;
  const char* const end = std::from_chars(text.data(), text.data() + text.size(), number).ptr;
  if (number == 0 || end != text.data() + text.size()) {
    throw std::invalid_argument("--gap takes two line numbers, from 1");
  }
  return number;
}

Arguments parse(const std::vector<std::string>& words) {
  Arguments arguments;
  for (std::size_t i = 0; i < words.size(); ++i) {
    const std::size_t left = words.size() - i - 1;
    if (words[i] == "--label" && left >= 1 && words[i + 1].find('=') != std::string::npos) {
      arguments.label = words[++i];
    } else if (words[i] == "--gap" && left >= 2) {
      arguments.gap_first = line_number(words[++i]);
      arguments.gap_last = line_number(words[++i]);
      if (arguments.gap_first > arguments.gap_last)
        throw std::invalid_argument("--gap is reversed");
    } else if (!words[i].starts_with('-') && left == 0) {
      arguments.file = words[i];
    } else {
      throw std::invalid_argument("usage: pod_cache [--label KEY=VALUE] [--gap FIRST LAST] [FILE]");
    }
  }
  return arguments;
}

bool read_line(gzFile file, std::string& line) {
  line.clear();
  for (int next = 0; !line.ends_with('\n') && (next = gzgetc(file)) != -1;) {
    line.push_back(static_cast<char>(next));
    if (line.size() > (16U << 20U)) throw std::runtime_error("the line is over 16 MiB");
  }
  int status = Z_OK;
  gzerror(file, &status);
  if (status != Z_OK) throw std::runtime_error("the file is unreadable, damaged or cut short");
  return !line.empty();
}

std::string text_at(simdjson::dom::element event, const std::string& path, bool required = true) {
  std::string_view text;
  const simdjson::error_code error = event.at_pointer(path).get(text);
  if (error == simdjson::NO_SUCH_FIELD && !required) return {};
  if (error != simdjson::SUCCESS) throw std::runtime_error("no string at " + path);
  return std::string(text);
}

void feed(simdjson::dom::element event, Watch& watch) {
  const std::string type = text_at(event, "/type");
  if (type == "BOOKMARK") return;
  if (type != "ADDED" && type != "MODIFIED" && type != "DELETED") {
    throw std::runtime_error("an event of type " + type);
  }
  const std::string key =
      text_at(event, "/object/metadata/namespace") + "/" + text_at(event, "/object/metadata/name");
  if (type == "DELETED") {
    watch.erase(key);
    return;
  }
  Pod pod{.version = text_at(event, "/object/metadata/resourceVersion"),
          .node = text_at(event, "/object/spec/nodeName", false),
          .labels = {}};
  simdjson::dom::object labels;
  if (event.at_pointer("/object/metadata/labels").get(labels) == simdjson::SUCCESS) {
    for (const auto [name, value] : labels) {
      pod.labels.insert(std::string(name).append("=").append(std::string_view(value)));
    }
  }
  watch.upsert(key, std::move(pod));
}

void replay(const Arguments& arguments, Watch& watch) {
  const std::unique_ptr<gzFile_s, int (*)(gzFile)> file(gzopen(arguments.file.c_str(), "rb"),
                                                        gzclose);
  if (!file) throw std::runtime_error("cannot open " + arguments.file);
  simdjson::dom::parser parser;
  std::size_t number = 1;
  try {
    for (std::string line; read_line(file.get(), line); ++number) {
      if (number == arguments.gap_first) watch.disconnect();
      if (line.find_first_not_of(" \t\r\n") != std::string::npos) feed(parser.parse(line), watch);
      if (number == arguments.gap_last) watch.reconnect();
    }
  } catch (const std::exception& error) {
    throw std::runtime_error(arguments.file + ":" + std::to_string(number) + ": " + error.what());
  }
  if (number <= arguments.gap_last) watch.reconnect();
}

// A direct handler's calls never overlap. Readers on other threads would need a mutex here.
struct NodeCache {
  void add(std::string_view key, const Pod& pod) { pods[pod.node].emplace(key); }
  void remove(std::string_view key, const Pod& pod) {
    pods[pod.node].erase(std::string(key));
    if (pods[pod.node].empty()) pods.erase(pod.node);
  }

  std::map<std::string, std::set<std::string>> pods;
  int adds = 0;
  int updates = 0;
  int deletes = 0;
  int tombstones = 0;
};

void run(const Arguments& arguments) {
  NodeCache cache;
  const auto watch = std::make_shared<Watch>();
  reconq::Informer<std::string, Pod> informer(
      watch, {.same_version = [](const Pod& a, const Pod& b) { return a.version == b.version; }});
  informer.add_handler({.on_add =
                            [&](const auto& event) {
                              cache.add(event.key, *event.object);
                              ++cache.adds;
                            },
                        .on_update =
                            [&](const auto& event) {
                              // A pod that was replaced during a gap is an update, and may be on
                              // another node.
                              cache.remove(event.key, *event.old_object);
                              cache.add(event.key, *event.object);
                              cache.updates += event.resync ? 0 : 1;
                            },
                        .on_delete =
                            [&](const auto& event) {
                              // Even in a tombstone, this is the pod as the cache has it.
                              cache.remove(event.key, *event.object);
                              ++(event.possibly_stale ? cache.tombstones : cache.deletes);
                            },
                        .delivery = reconq::Delivery::direct},
                       {.filter = [&](const Pod& pod) {
                         return !pod.node.empty() && pod.labels.contains(arguments.label);
                       }});
  informer.start();
  if (!informer.wait_for_sync()) throw std::runtime_error("the informer stopped before it synced");
  replay(arguments, *watch);
  informer.stop();

  for (const auto& [node, keys] : cache.pods) {
    for (const std::string& key : keys) std::cout << node << ' ' << key << '\n';
  }
  std::cout << cache.adds << " adds, " << cache.updates << " updates, " << cache.deletes
            << " deletes, " << cache.tombstones << " tombstones\n";
}

}  // namespace

int main(int argc, char** argv) {
  try {
    run(parse({argv + 1, argv + argc}));
    return 0;
  } catch (const std::exception& error) {
    std::cerr << "pod_cache: " << error.what() << '\n';
    return 1;
  }
}
