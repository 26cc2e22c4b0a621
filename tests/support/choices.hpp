// Where a comparison with the model gets its choices: from a seed, or from a fuzzer's bytes.
#pragma once

#include <cstddef>
#include <cstdint>
#include <random>

namespace reconq::test {

class Choices {
 public:
  Choices() = default;
  Choices(const Choices&) = delete;
  Choices& operator=(const Choices&) = delete;
  virtual ~Choices() = default;

  virtual std::size_t below(std::size_t bound) = 0;
  /// It still answers after this, so that a step can end.
  [[nodiscard]] virtual bool exhausted() const = 0;

  bool one_in(std::size_t n) { return below(n) == 0; }
};

class SeededChoices final : public Choices {
 public:
  explicit SeededChoices(std::uint64_t seed) : random_(seed) {}

  std::size_t below(std::size_t bound) override { return random_() % bound; }
  [[nodiscard]] bool exhausted() const override { return false; }

 private:
  std::mt19937_64 random_;
};

}  // namespace reconq::test
