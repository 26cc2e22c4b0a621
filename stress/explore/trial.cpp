#include "trial.hpp"

#include <algorithm>
#include <sstream>
#include <stdexcept>

#include "cases.hpp"
#include "generate.hpp"
#include "machine/report.hpp"

namespace reconq::explore {

Trial Trial::parse(const std::string& text) {
  std::istringstream in(text + ';');
  const auto skip = [&](char mark) { return in.peek() == mark && in.ignore(); };
  const auto pair = [&](auto& first, auto& second) {
    if (!(in >> first && skip('.') && in >> second)) in.setstate(std::ios::failbit);
  };
  Trial trial;
  std::getline(in, trial.name, ':') >> trial.variant;
  if (skip(':') && skip('s')) {
    trial.seed.emplace(Seed{});
    pair(trial.seed->value, trial.seed->length);
  } else if (skip('d')) {
    for (; in && in.peek() != ':' && in.peek() != ';'; skip(',')) {
      Detour& detour = trial.detours.emplace_back();
      pair(detour.choice, detour.option);
    }
  }
  if (skip(':')) {
    trial.freeze.emplace(Freeze{});
    pair(trial.freeze->thread, trial.freeze->step);
  }
  if (!in || trial.text() != text || (trial.seed && trial.seed->length == 0)) {
    throw std::invalid_argument("not a seed that a failure printed: " + text);
  }
  return trial;
}

Script Trial::script() const {
  if (name == "random") return Script(generate_script(variant));
  const auto found = std::ranges::find(cases(), name, &Case::name);
  if (found != cases().end()) return Script(std::string(found->script));
  const std::vector<FreezeCase> frozen = freeze_cases();
  for (std::size_t i = 0; i < frozen.size(); ++i) {
    if (name == "freeze-" + std::to_string(i)) return Script(frozen[i].script);
  }
  throw std::invalid_argument("unknown case: " + name);
}

std::string Trial::text() const {
  std::ostringstream out;
  out << name << ':' << variant << ':' << (seed ? 's' : 'd');
  if (seed) out << seed->value << '.' << seed->length;
  for (const Detour& detour : detours) {
    out << (&detour == detours.data() ? "" : ",") << detour.choice << '.' << detour.option;
  }
  if (freeze) out << ':' << freeze->thread << '.' << freeze->step;
  return out.str();
}

bool Trial::run(const Script& script, Chooser& chooser, Tally& tally) const {
  describe_execution = [&] {
    return "  script: " + script.text + "\n  replay: reconq-explore --replay " + text();
  };
  const bool froze = play(script, variant, chooser, freeze, tally);
  describe_execution = nullptr;
  return froze;
}

}  // namespace reconq::explore
