// How a pass tells the user what it did, or why it did nothing.
#pragma once

#include "mlir/IR/BuiltinOps.h"
#include "mlir/IR/Diagnostics.h"

#include <map>

namespace warpweave {

struct Decision {
  std::string passName;
  bool applied = false;
  std::string reason;
  std::string file;
  int line = 0;
};

/// Emits a decision as a remark. `passName` is the name that users know.
void report(llvm::StringRef passName, bool applied, mlir::Location location,
            const llvm::Twine &reason);

/// The decision in a diagnostic that `report` emitted.
std::optional<Decision> asDecision(mlir::Diagnostic &diagnostic);

/// What passes found that their caller decides by. A mere fact has no numbers.
using Findings = std::map<std::string, std::vector<int64_t>>;

void addFinding(mlir::ModuleOp module, llvm::StringRef name,
                llvm::ArrayRef<int64_t> numbers = {});

/// Removes the findings from the module.
Findings takeFindings(mlir::ModuleOp module);

/// The innermost position of a location in the user's source, or null.
mlir::FileLineColLoc sourcePosition(mlir::Location location);

/// Reports why a pass leaves the IR alone: `return decline(op, "why")`.
class Decline {
public:
  explicit Decline(llvm::StringRef passName) : passName(passName) {}
  /// For an analysis that its caller can do without.
  static Decline silently() { return Decline(""); }
  mlir::LogicalResult operator()(mlir::Operation *op,
                                 const llvm::Twine &reason) const;

private:
  llvm::StringRef passName;
};

} // namespace warpweave
