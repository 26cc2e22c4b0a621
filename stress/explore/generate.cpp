#include "generate.hpp"

#include <initializer_list>
#include <utility>

#include "common.hpp"

namespace reconq::explore {
namespace {

class Generator {
 public:
  explicit Generator(std::uint64_t seed) : random_(seed), extras_(~seed) {}

  std::string script() {
    std::string text = controller_ ? pick({"controller ", "controller failing "}) : "";
    if (random_.one_in(2)) text += "manual ";
    if (scheduled_) {
      for (const char* option : {"clear ", "wait ", "debounce ", "timed ", "bounded ", "strict ",
                                 "capped ", "paired ", "rate "}) {
        if (random_.one_in(8)) text += option;
      }
    }
    if (loop_) text += "loop ";
    text += "; " + calls(random_.below(6), false) + " ; ";
    const unsigned threads = 2 + random_.below(controller_ ? 2 : 3);
    for (unsigned thread = 0; thread < threads; ++thread) {
      if (thread != 0) text += " | ";
      if (!random_.one_in(4)) text += calls(1 + random_.below(2), false) + " > ";
      const bool starves = starving_ && random_.one_in(2);
      if (starves) text += "starve, ";
      text += calls(1 + random_.below(4), true);
      if (starves && random_.one_in(2)) text += ", feed, " + calls(1 + random_.below(2), true);
    }
    return text;
  }

 private:
  std::string pick(std::initializer_list<const char*> words) {
    return words.begin()[random_.below(words.size())];
  }
  std::string number(unsigned first, unsigned last) {
    return std::to_string(first + random_.below(last - first + 1));
  }
  std::string key() { return number(0, random_.one_in(2) ? 0 : 2); }

  std::string range() {
    const unsigned first = random_.below(12);
    return std::to_string(first) + "-" + number(first + 1, first + (random_.one_in(6) ? 16 : 5));
  }

  std::string options(bool at_once) {
    std::string text;
    // A cancel cannot clear the reasons of a superseded run that has a stop token.
    const bool has_reasons = notes_ && !(controller_ && scheduled_);
    if (has_reasons && extras_.one_in(2)) text += " r" + std::to_string(1 + extras_.below(3));
    if (!scheduled_) return text;
    if (random_.one_in(3)) text += pick({" low", " high", " high"});
    if (tenants_ && random_.one_in(2)) text += pick({" a", " b"});
    if (at_once && random_.one_in(4)) return text + " resync";
    if (random_.one_in(5)) text += pick({" replace", " latest", " reset", " supersede"});
    return text;
  }

  // Each operand is drawn in a statement of its own, so that every compiler gives the same script.
  std::string add(const std::string& text, const std::string& delay = "") {
    return text + delay + options(delay.empty() && !text.starts_with("add_rate_limited"));
  }

  std::string consume(bool racing) {
    if (controller_) {
      if (!racing) return "stats";
      if (random_.one_in(4) && !std::exchange(paused_, true)) return "pause, add 0, resume";
      return pick(
          {"wait_settled", "wait_idle", "barrier", "set_workers 1", "set_workers 3", "stats"});
    }
    std::string text = racing ? pick({"try_get", "try_get", "try_get_many 3", "get", "get",
                                      "get_for 2", "get_many 2", "serve", "sweep"})
                              : pick({"try_get", "try_get_many 2", "sweep", "sweep"});
    if (text == "serve" || text == "sweep" || random_.one_in(3)) return text;
    return text + ", " + end();
  }

  std::string end() {
    std::string text = pick({"done", "finish", "finish", "retry", "requeue 0", "requeue 2"});
    if (outages_ && extras_.one_in(2)) text = "unavailable";
    return text == "done" ? text : text + error();
  }

  std::string error() {
    return notes_ && extras_.one_in(2) ? " e" + std::to_string(1 + extras_.below(2)) : "";
  }

  std::string extra_call(bool racing) {
    const unsigned draw = extras_.below(loop_ && racing ? 8 : 4);
    if (draw == 0) return "for_each";
    if (draw == 1) return "retry_all";
    if (draw >= 4) return "poll " + std::to_string(draw % 2);
    const std::string text = "restore " + std::to_string(extras_.below(2));
    const std::string due = " " + std::to_string(extras_.below(6));
    return text + due + error();
  }

  std::string rare() {
    if (random_.one_in(2) && respawns_++ < 2) return "respawn";
    return controller_ ? "drain" : pick({"shutdown", "shutdown", "stop"});
  }

  std::string call(bool racing) {
    const unsigned draw = random_.below(racing ? 40 : 38);
    if (draw < 7) return add("add " + key());
    if (draw < 10) {
      const std::string text = "add_after " + key();
      return add(text, " " + number(1, 4));
    }
    if (draw < 11) return add("add_rate_limited " + key());
    if (draw < 15) return add((draw < 13 ? "add " : "add_many ") + range());
    if (draw < 18) return "cancel " + key();
    if (draw < 19) return "cancel " + range();
    if (draw < 21) {
      const std::string verb = pick({"forget ", "failures ", "inspect ", "inspect "});
      return verb + key();
    }
    if (draw < 31) return consume(racing);
    if (draw < 33) return controller_ ? "add 1" : end();
    if (draw < 38) return "tick " + pick({"1", "2", "2", "4", "7"});
    return rare();
  }

  std::string calls(unsigned count, bool racing) {
    std::string text;
    for (unsigned i = 0; i < count; ++i) {
      text += (i == 0 ? "" : ", ") + call(racing);
      if ((notes_ || loop_) && extras_.one_in(5)) text += ", " + extra_call(racing);
    }
    return text;
  }

  stress::Random random_;
  bool controller_ = random_.one_in(6);
  bool scheduled_ = random_.one_in(2);
  bool tenants_ = random_.one_in(2);
  bool starving_ = !controller_ && random_.one_in(4);
  stress::Random extras_;
  /// Reasons, errors, restores and walks.
  bool notes_ = !starving_ && extras_.one_in(4);
  bool outages_ = !starving_ && !controller_ && extras_.one_in(6);
  bool loop_ = !starving_ && !controller_ && extras_.one_in(8);
  bool paused_ = false;
  unsigned respawns_ = 0;
};

}  // namespace

std::string generate_script(std::uint64_t seed) { return Generator(seed).script(); }

}  // namespace reconq::explore
