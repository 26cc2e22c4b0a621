// reconq-informer-stress: checks, with more threads than cores, that each handler sees each key's
// changes in order, that handlers and indexes end equal to the source, and that nothing is called
// after a stop or a removal.
#include "driver.hpp"
#include "informer/round.hpp"

int main(int argc, char** argv) {
  namespace stress = reconq::stress;
  // Four rounds have each way to end.
  return stress::drive({"reconq-informer-stress", 4, stress::informer::play_round, "events"}, argc,
                       argv);
}
