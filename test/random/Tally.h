//===- Tally.h - What the cases have covered ------------------------------===//

#ifndef OPK_TEST_RANDOM_TALLY_H
#define OPK_TEST_RANDOM_TALLY_H

#include "llvm/Support/raw_ostream.h"

#include <map>

namespace opk::tester {

/// Sums by topic and by name. As text, it passes between processes.
class Tally {
public:
  void add(llvm::StringRef topic, llvm::StringRef name, double amount = 1);
  double get(llvm::StringRef topic, llvm::StringRef name) const;

  std::string encode() const;
  /// Adds any number of encoded tallies.
  void merge(llvm::StringRef encoded);

  void print(llvm::raw_ostream &stream) const;

private:
  std::map<std::pair<std::string, std::string>, double> sums;
};

} // namespace opk::tester

#endif // OPK_TEST_RANDOM_TALLY_H
