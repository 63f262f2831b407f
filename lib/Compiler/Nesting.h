//===- Nesting.h - Bounds what MLIR would recurse on ----------------------===//

#ifndef OPK_LIB_COMPILER_NESTING_H
#define OPK_LIB_COMPILER_NESTING_H

#include "llvm/ADT/StringRef.h"

#include <string>

namespace opk {

/// Returns why parsing `text`, or printing what it holds, could overflow the
/// stack or never end. Returns nothing if it is safe.
std::string getNestingFault(llvm::StringRef text);

} // namespace opk

#endif // OPK_LIB_COMPILER_NESTING_H
