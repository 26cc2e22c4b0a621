#include "reader/reader.hpp"

#include "reader/decoder.hpp"
#include "reader/json_records.hpp"
#include "reader/key_lines.hpp"
#include "reader/text.hpp"

namespace reconq::replay {

void read_events(ByteSource& source, std::string_view name, const KeySink& sink,
                 const ReaderOptions& options) {
  std::uint64_t line = 1;
  try {
    Decoder decoder(source);
    Text text(decoder.text(), line);
    const int first = text.skip_space_and_marks();
    const bool looks_like_json = first == '{' || first == '[';
    if (options.format == Format::json || (options.format == Format::detect && looks_like_json)) {
      read_json_records(text, sink, options);
    } else {
      read_key_lines(text, sink, options);
    }
  } catch (const SourceError& error) {
    throw InputError(name, line, error.what());
  } catch (const Fault& fault) {
    throw InputError(name, fault.line(), fault.what());
  }
}

}  // namespace reconq::replay
