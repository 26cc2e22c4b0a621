// reconq-signals: freezes a thread inside each lock-free call with a signal, and checks that other
// threads get their work done meanwhile, and that every key is accounted for after the thaw.
#include "calls.hpp"
#include "driver.hpp"
#include "round.hpp"

int main(int argc, char** argv) {
  namespace signals = reconq::stress::signals;
  return reconq::stress::drive(
      {"reconq-signals", signals::kScenarios.size(), signals::play_round, "freezes"}, argc, argv);
}
