// Runs passes on IR text: all that the Python bindings need.
#pragma once

#include <map>
#include <string>
#include <vector>

namespace warpweave {

struct RunResult {
  std::string text;
  bool changed = false;
  /// Pass name, applied, reason, file and line of each decision.
  std::vector<std::tuple<std::string, bool, std::string, std::string, int>>
      decisions;
  /// Not empty if parsing or a pass failed; the other fields are then void.
  std::string error;
};

/// `pipeline` is MLIR's textual form. Safe to call from several threads.
RunResult runPipeline(const std::string &text, const std::string &pipeline,
                      int tritonMinor);

/// Each pass's name and summary.
std::map<std::string, std::string> passSummaries();

} // namespace warpweave
