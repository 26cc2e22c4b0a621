#include "driver/options.hpp"

#include <CLI/CLI.hpp>
#include <functional>
#include <limits>
#include <optional>

#include "driver/units.hpp"
#include "reader/text.hpp"

namespace reconq::replay {
namespace {

constexpr const char* kFooter =
    R"(Input: Kubernetes watch events, objects or lists in JSON, or plain keys one a
line; gzip too. A DURATION has a unit: 250us, 5ms, 1.5s, 2m.

Exit status: 0 if all went well, 1 if the queue lost or overlapped a key or
passed a cap, 2 for any other error, 130 after Ctrl-C.

Examples:
  reconq-replay pods.jsonl.gz --copies 1000 --fail-rate 0.05
  reconq-replay pods.jsonl.gz --work 5ms --tenant-by-namespace --debounce 20ms
  kubectl get pods -A -w -o json | reconq-replay - --work 20ms --workers 8)";

// Each worker sets aside memory for a full batch, whatever the input holds.
constexpr std::size_t kMostRunsInBatches = std::size_t{1} << 22;

// CLI11 splits the command line, but values are converted here: its own conversions take NaN for a
// number, 010 for eight and, in some versions, -1 for the largest count.
class Parser {
 public:
  Parser()
      : app_("Feeds recorded events to a reconq Controller and reports how it fares.",
             "reconq-replay") {
    app_.footer(kFooter);
    app_.get_formatter()->column_width(31);
    app_.set_help_flag("-h,--help", "Print this help");
    app_.set_version_flag("--version", std::string("reconq-replay " RECONQ_VERSION))
        ->description("Print the version");
    app_.add_option("FILE", options_.path, "The events; - is standard input")
        ->type_name("")
        ->required();
    add_load_options();
    add_failure_options();
    add_scheduling_options();
    add("--format", "FORMAT", "auto, json or keys (default auto)", "auto, json or keys",
        [this](const std::string& text) {
          if (text == "json") options_.format = Format::json;
          if (text == "keys") options_.format = Format::keys;
          return text == "auto" || options_.format != Format::detect;
        });
    add_whole("--show-namespaces", options_.show_namespaces, 0, 1'000'000,
              "List the N that waited longest (default 5)");
    app_.add_flag("--json", options_.json, "Print the summary as one JSON object");
  }

  Command parse(int argc, const char* const* argv) {
    try {
      app_.parse(argc, argv);
    } catch (const CLI::CallForHelp&) {
      return {.answer = app_.help()};
    } catch (const CLI::CallForVersion& version) {
      return {.answer = std::string(version.what()) + '\n'};
    } catch (const CLI::ParseError& error) {
      throw UsageError(error.what());
    }
    if (options_.backoff_base > options_.backoff_cap) {
      if (app_.count("--backoff-base") != 0) {
        throw UsageError("--backoff-base must not be longer than --backoff-cap, which is " +
                         readable(options_.backoff_cap));
      }
      options_.backoff_base = options_.backoff_cap;
    }
    check_batch();
    check_scheduling();
    return {.options = options_};
  }

 private:
  void add_load_options() {
    add_whole("--workers", options_.workers, 1, 4096,
              "Keys or batches that run at once (default 4)");
    add_whole("--batch", options_.batch, 1, 65'536, "Reconcile up to N keys a call (default: off)");
    add_duration("--work", options_.work, "How long each run or batch sleeps (default 0)");
    add("--rate", "EVENTS_PER_SECOND", "Pace of adds, over all copies (default: no limit)",
        "a number of events a second from 0.001 to 1e9", [this](const std::string& text) {
          options_.rate = parse_real(text).value_or(0);
          return options_.rate >= 0.001 && options_.rate <= 1e9;
        });
    add_whole("--copies", options_.copies, 1, 1'000'000,
              "Add each event under N key prefixes (default 1)");
  }

  void add_failure_options() {
    add_whole("--fail-first", options_.fail_first, 0, 1'000'000,
              "Each key's first N runs fail (default 0)");
    add("--fail-rate", "P", "The chance that any other run fails (default 0)",
        "a probability from 0 to below 1, such as 0.05 (at 1 the replay would never end)",
        [this](const std::string& text) {
          options_.fail_rate = parse_real(text).value_or(1);
          return options_.fail_rate < 1;
        });
    add_whole("--seed", options_.seed, 0, std::numeric_limits<std::uint64_t>::max(),
              "Picks the runs that --fail-rate fails (default 1)");
    add_duration("--backoff-base", options_.backoff_base,
                 "The first retry's delay, which doubles (default 5ms)");
    add_duration("--backoff-cap", options_.backoff_cap, "The longest delay (default 1000s)");
  }

  void add_scheduling_options() {
    app_.add_flag("--tenant-by-namespace", options_.tenant_by_namespace,
                  "Namespaces take turns, as tenants");
    add_whole("--tenant-cap", options_.tenant_cap, 1, 4096,
              "Most runs at once of a tenant (default: no limit)");
    add_duration("--debounce", options_.debounce,
                 "A key runs once it is quiet this long (default 0)");
    add_duration("--debounce-max-wait", options_.debounce_max_wait,
                 "Or after this long (default: 10 times --debounce)");
  }

  void check_batch() const {
    if (options_.batch * options_.workers > kMostRunsInBatches) {
      throw UsageError("--batch times --workers must be at most " + grouped(kMostRunsInBatches) +
                       ", not " + grouped(options_.batch * options_.workers));
    }
  }

  void check_scheduling() const {
    if (options_.tenant_cap != 0 && !options_.tenant_by_namespace) {
      throw UsageError("--tenant-cap needs --tenant-by-namespace");
    }
    if (app_.count("--debounce-max-wait") == 0) return;
    if (options_.debounce.count() == 0) {
      throw UsageError("--debounce-max-wait needs a --debounce longer than 0");
    }
    if (options_.debounce_max_wait < options_.debounce) {
      throw UsageError("--debounce-max-wait must not be shorter than --debounce, which is " +
                       readable(options_.debounce));
    }
  }

  template <class T>
  void add_whole(const std::string& name, T& target, std::uint64_t min, std::uint64_t max,
                 const std::string& help) {
    add(name, "N", help,
        "a whole number from " + std::to_string(min) + " to " + std::to_string(max),
        [&target, min, max](const std::string& text) {
          const std::optional<std::uint64_t> value = parse_whole(text);
          if (!value || *value < min || *value > max) return false;
          target = static_cast<T>(*value);
          return true;
        });
  }

  void add_duration(const std::string& name, std::chrono::nanoseconds& target,
                    const std::string& help) {
    add(name, "DURATION", help, "a duration from 0 to 24h with a unit, such as 250us, 5ms or 1.5s",
        [&target](const std::string& text) {
          const std::optional<std::chrono::nanoseconds> value = parse_duration(text);
          if (value) target = *value;
          return value.has_value();
        });
  }

  void add(const std::string& name, const std::string& value_name, const std::string& help,
           const std::string& wanted, const std::function<bool(const std::string&)>& accept) {
    const auto take = [name, wanted, accept](const std::string& text) {
      if (!accept(text)) throw UsageError(name + " must be " + wanted + ", not " + excerpt(text));
    };
    app_.add_option_function<std::string>(name, take, help)->type_name(value_name);
  }

  Options options_;
  CLI::App app_;
};

}  // namespace

Command parse_command(int argc, const char* const* argv) { return Parser().parse(argc, argv); }

}  // namespace reconq::replay
