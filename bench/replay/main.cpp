#include <unistd.h>

#include <cstdlib>
#include <exception>
#include <new>
#include <string>
#include <string_view>
#include <system_error>

#include "driver/console.hpp"
#include "driver/interrupt.hpp"
#include "driver/options.hpp"
#include "driver/process.hpp"
#include "driver/replay.hpp"
#include "driver/summary.hpp"
#include "reader/file_source.hpp"

namespace reconq::replay {
namespace {

bool print(std::string_view text) {
  const int error = write_all(STDOUT_FILENO, text);
  if (error != 0) {
    complain("cannot write to standard output: " + std::generic_category().message(error));
  }
  return error == 0;
}

int run(int argc, const char* const* argv) {
  const Command command = parse_command(argc, argv);
  if (!command.answer.empty()) return print(command.answer) ? 0 : kExitError;

  FileSource input(command.options.path);
  catch_interrupt();
  Replay replay(command.options);
  const Summary summary = replay.run(input);

  const bool printed = print(command.options.json ? as_json(summary) : as_text(summary));
  for (const std::string& promise : broken_promises(summary)) complain(promise);
  const int status = exit_status(summary);
  // The destructor of a queue that has gone wrong might never return.
  if (status == kExitQueueFault) std::_Exit(status);
  return printed ? status : kExitError;
}

}  // namespace
}  // namespace reconq::replay

int main(int argc, char** argv) {
  namespace replay = reconq::replay;
  replay::guard_standard_streams();
  try {
    return replay::run(argc, argv);
  } catch (const replay::UsageError& error) {
    replay::complain(error.what());
    replay::complain("see 'reconq-replay --help'");
  } catch (const std::bad_alloc&) {
    replay::complain("out of memory; it grows with the number of keys times --copies");
  } catch (const std::exception& error) {
    replay::complain(error.what());
  }
  return replay::kExitError;
}
