#include "warpweave/Report.h"

#include "mlir/IR/Builders.h"

using namespace mlir;

namespace warpweave {

void report(StringRef passName, bool applied, Location location,
            const Twine &reason) {
  Builder builder(location.getContext());
  Attribute fields[] = {builder.getStringAttr(passName),
                        builder.getBoolAttr(applied),
                        builder.getStringAttr(reason)};
  emitRemark(location) << Attribute(builder.getArrayAttr(fields));
}

std::optional<Decision> asDecision(Diagnostic &diagnostic) {
  if (diagnostic.getSeverity() != DiagnosticSeverity::Remark)
    return std::nullopt;
  auto fields = cast<ArrayAttr>(diagnostic.getArguments()[0].getAsAttribute());
  FileLineColLoc position = sourcePosition(diagnostic.getLocation());
  return Decision{cast<StringAttr>(fields[0]).str(),
                  cast<BoolAttr>(fields[1]).getValue(),
                  cast<StringAttr>(fields[2]).str(),
                  position ? position.getFilename().str() : "",
                  position ? int(position.getLine()) : 0};
}

FileLineColLoc sourcePosition(Location location) {
  // A call site lists the callee first, which is where the user wrote the op.
  return LocationAttr(location).findInstanceOf<FileLineColLoc>();
}

LogicalResult Decline::operator()(Operation *op, const Twine &reason) const {
  report(passName, /*applied=*/false, op->getLoc(), reason);
  return failure();
}

} // namespace warpweave
