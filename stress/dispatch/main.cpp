// reconq-dispatcher-stress: checks, with user code that throws and a close that races, that each
// call has one outcome, that an object has one call in flight, that the bounds hold and that no
// merged content is lost.
#include <reconq/log.hpp>

#include "dispatch/round.hpp"
#include "driver.hpp"

int main(int argc, char** argv) {
  namespace dispatch = reconq::stress::dispatch;
  reconq::set_log_handler([](const reconq::LogRecord& /*injected*/) {});
  return reconq::stress::drive(
      {"reconq-dispatcher-stress", dispatch::kEndings, dispatch::play_round, "calls"}, argc, argv);
}
