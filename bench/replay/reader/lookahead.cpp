#include "reader/lookahead.hpp"

#include <cstring>
#include <span>

namespace reconq::replay {

bool Lookahead::starts_with(std::string_view prefix) {
  for (std::size_t i = 0; i < prefix.size(); ++i) {
    if (peek(i) != static_cast<unsigned char>(prefix[i])) return false;
  }
  return true;
}

bool Lookahead::fill(std::size_t wanted) {
  std::memmove(buffer_.data(), buffer_.data() + begin_, end_ - begin_);
  end_ -= begin_;
  begin_ = 0;
  while (end_ < wanted && !ended_) {
    const std::size_t count = source_->read(std::span(buffer_).subspan(end_));
    ended_ = count == 0;
    end_ += count;
  }
  return end_ >= wanted;
}

}  // namespace reconq::replay
