#include "Driver.h"

#include "amd/Passes.h"
#include "mlir/IR/Verifier.h"
#include "mlir/Pass/PassManager.h"
#include "mlir/Pass/PassRegistry.h"
#include "nvidia/Blackwell/Passes.h"
#include "nvidia/Passes.h"
#include "tlx/Passes.h"
#include "warpweave/Dialect/Pipe/Pipe.h"
#include "warpweave/IR/Required.h"
#include "warpweave/IR/Text.h"
#include "warpweave/Report.h"
#include "warpweave/Transforms/Passes.h"

namespace warpweave {
namespace {

void record(Diagnostic &diagnostic, RunResult &result) {
  if (std::optional<Decision> decision = asDecision(diagnostic)) {
    result.decisions.emplace_back(decision->passName, decision->applied,
                                  decision->reason, decision->file,
                                  decision->line);
    return;
  }
  llvm::raw_string_ostream error(result.error);
  FileLineColLoc at = sourcePosition(diagnostic.getLocation());
  if (result.error.empty())
    result.firstError = {at ? at.getFilename().str() : "",
                         at ? at.getLine() : 0, diagnostic.str()};
  if (at)
    error << at.getFilename().getValue() << ":" << at.getLine() << ": ";
  error << diagnostic << "\n";
}

} // namespace

std::map<std::string, std::string> passSummaries() {
  static const std::map<std::string, std::string> summaries = [] {
    std::map<std::string, std::string> all;
    std::vector<PassAllocatorFunction> passes = nvidia::allPasses();
    llvm::append_range(passes, blackwell::allPasses());
    llvm::append_range(passes, amd::allPasses());
    llvm::append_range(passes, tlx::allPasses());
    llvm::append_range(passes, transforms::allPasses());
    for (const PassAllocatorFunction &create : passes) {
      registerPass(create);
      std::unique_ptr<Pass> pass = create();
      all[pass->getArgument().str()] = pass->getDescription().str();
    }
    return all;
  }();
  return summaries;
}

RunResult runPipeline(const std::string &text, const std::string &pipeline,
                      int tritonMinor) {
  passSummaries(); // Registers the passes, once.
  RunResult result;
  MLIRContext context(MLIRContext::Threading::DISABLED);
  context.allowUnregisteredDialects();
  context.loadDialect<pipe::PipeDialect>();
  context.printOpOnDiagnostic(false);
  ScopedDiagnosticHandler handler(&context, [&](Diagnostic &diagnostic) {
    record(diagnostic, result);
    return success();
  });

  PassManager manager(&context);
  llvm::raw_string_ostream error(result.error);
  if (failed(parsePassPipeline(pipeline, manager, error))) {
    error << "cannot read the pass pipeline '" << pipeline << "'";
    return result;
  }
  OwningOpRef<ModuleOp> module = parseGeneric(text, &context);
  if (!module || (pipe::isUsedIn(*module) && failed(verify(*module)))) {
    error << "cannot read the IR";
    return result;
  }

  if (failed(checkRequiredAttributes(*module))) {
    error << "this Triton's IR is not what warpweave expects";
    return result;
  }
  Release::set(*module, tritonMinor);
  OperationFingerPrint before(*module);
  if (failed(manager.run(*module))) {
    error << "the pass pipeline '" << pipeline << "' failed";
    result.passFailed = true;
    return result;
  }
  result.findings = takeFindings(*module);
  result.changed = OperationFingerPrint(*module) != before;
  Release::set(*module, std::nullopt);
  result.usesPipe = pipe::isUsedIn(*module);
  result.text =
      result.usesPipe ? printReadable(*module) : printGeneric(*module);
  return result;
}

} // namespace warpweave
