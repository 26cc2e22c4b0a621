#pragma once

#include "reader/reader.hpp"
#include "reader/text.hpp"

namespace reconq::replay {

/// Reads watch events, objects, lists and arrays of them, to the end of the input. Throws Fault.
void read_json_records(Text& text, const KeySink& sink, const ReaderOptions& options);

}  // namespace reconq::replay
