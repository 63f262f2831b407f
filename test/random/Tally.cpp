//===- Tally.cpp - What the cases have covered ----------------------------===//

#include "Tally.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FormatVariadic.h"

#include <cmath>

namespace opk::tester {

using llvm::StringRef;

void Tally::add(StringRef topic, StringRef name, double amount) {
  sums[{topic.str(), name.str()}] += amount;
}

double Tally::get(StringRef topic, StringRef name) const {
  auto found = sums.find({topic.str(), name.str()});
  return found == sums.end() ? 0 : found->second;
}

std::string Tally::encode() const {
  std::string text;
  for (const auto &[key, sum] : sums)
    text += llvm::formatv("{0}\t{1}\t{2:f6}\n", key.first, key.second, sum);
  return text;
}

void Tally::merge(StringRef encoded) {
  for (StringRef line : llvm::split(encoded, '\n')) {
    auto [topic, rest] = line.split('\t');
    auto [name, digits] = rest.split('\t');
    if (double amount = 0; llvm::to_float(digits, amount) && !digits.empty())
      add(topic, name, amount);
  }
}

void Tally::print(llvm::raw_ostream &stream) const {
  StringRef topic;
  for (const auto &[key, sum] : sums) {
    if (std::exchange(topic, key.first) != key.first)
      stream << topic << ":\n";
    stream << llvm::formatv("{0,8}  {1}\n", std::llround(sum), key.second);
  }
}

} // namespace opk::tester
