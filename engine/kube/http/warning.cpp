#include "kube/http/warning.hpp"

#include <iomanip>
#include <sstream>

namespace reconq::detail::kube {

std::vector<std::string> warnings_in(std::string_view header) {
  std::vector<std::string> texts;
  std::istringstream in{std::string(header)};
  std::string code;
  std::string agent;
  std::string text;
  while (in >> code >> agent >> std::ws && in.peek() == '"' && in >> std::quoted(text)) {
    if (code == "299" && !text.empty()) texts.push_back(text);
    if (in >> std::ws && in.peek() == '"') in >> std::quoted(text) >> std::ws;  // A date.
    if (in.get() != ',') break;
  }
  return texts;
}

}  // namespace reconq::detail::kube
