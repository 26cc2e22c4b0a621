#pragma once

#include "reader/reader.hpp"
#include "reader/text.hpp"

namespace reconq::replay {

/// Reads one key a line, to the end of the input. Throws Fault.
void read_key_lines(Text& text, const KeySink& sink, const ReaderOptions& options);

}  // namespace reconq::replay
