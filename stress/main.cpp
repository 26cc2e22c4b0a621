// reconq-stress: checks, with more threads than cores and options drawn at random, that no add is
// lost, that a key has one run at a time, that limits hold and that barriers complete.
#include "driver.hpp"
#include "round.hpp"

int main(int argc, char** argv) {
  namespace stress = reconq::stress;
  // Six rounds have both subjects, with each kind of key.
  return stress::drive({"reconq-stress", 6, stress::play_round, "runs"}, argc, argv);
}
