//===- TargetInfo.cpp - What each architecture allows ---------------------===//

#include "opk/Target/Info/TargetInfo.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FormatVariadic.h"

namespace mlir::opk {

/// The only tuning that has been measured, so every architecture takes it.
constexpr Tuning hopper;
/// PTX 8.1 has `st.async`.
constexpr llvm::StringLiteral ptx81 = "+ptx81";

// clang-format off
constexpr TargetInfo targets[] = {
    //  tuning  clusters  PDL    fp8    f64    PTX
    { 75, hopper, false,  false, false, false, ptx81},
    { 80, hopper, false,  false, false, true,  ptx81},
    { 86, hopper, false,  false, false, false, ptx81},
    { 87, hopper, false,  false, false, false, ptx81},
    { 89, hopper, false,  false, true,  false, ptx81},
    { 90, hopper, true,   true,  true,  true,  ptx81},
    {100, hopper, true,   true,  true,  true},
    {103, hopper, true,   true,  true,  false},
    {110, hopper, true,   true,  true,  false},
    {120, hopper, true,   true,  true,  false},
    {121, hopper, true,   true,  true,  false},
};
// clang-format on

llvm::Expected<const TargetInfo &> TargetInfo::get(llvm::StringRef chip) {
  llvm::SmallVector<std::string> names;
  for (const TargetInfo &target : targets)
    if (names.emplace_back("sm_" + std::to_string(target.architecture)) == chip)
      return target;
  return llvm::createStringError(
      llvm::formatv("unknown architecture '{0}'; choose from {1}", chip,
                    llvm::join(names, ", ")));
}

} // namespace mlir::opk
