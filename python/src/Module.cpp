#include "Driver.h"
#include "warpweave/Target/Target.h"

#include <pybind11/pybind11.h>
#include <pybind11/stl.h>

namespace py = pybind11;
using warpweave::RunResult;

namespace {

PyObject *error, *kernelError;

RunResult run(const std::string &text, const std::string &pipeline,
              int tritonMinor) {
  RunResult result;
  {
    py::gil_scoped_release released;
    result = warpweave::runPipeline(text, pipeline, tritonMinor);
  }
  if (result.error.empty())
    return result;
  py::object raised =
      py::handle(result.passFailed ? kernelError : error)(result.error);
  if (result.passFailed)
    raised.attr("first") = result.firstError;
  PyErr_SetObject(py::type::handle_of(raised).ptr(), raised.ptr());
  throw py::error_already_set();
}

py::list targets() {
  using namespace py::literals;
  static const char *const mmas[] = {"warp", "warp group", "tensor memory"};
  py::list all;
  for (const warpweave::Target &target : warpweave::allTargets())
    all.append(py::dict(
        "name"_a = target.name.data(), "backend"_a = target.backend.data(),
        "arch"_a = target.arch.data(), "mma"_a = mmas[int(target.mma)],
        "lanes"_a = target.lanes, "shared_bytes"_a = target.sharedBytes,
        "registers"_a = target.registers, "warps"_a = target.warps,
        "ctas"_a = target.ctas, "reserved_bytes"_a = target.reservedBytes,
        "register_step"_a = target.registerStep));
  return all;
}

py::list decisionsOf(const RunResult &result) {
  using namespace py::literals;
  py::list decisions;
  for (const auto &[name, applied, reason, file, line] : result.decisions)
    decisions.append(py::dict("pass_name"_a = name, "applied"_a = applied,
                              "reason"_a = reason, "file"_a = file,
                              "line"_a = line));
  return decisions;
}

} // namespace

PYBIND11_MODULE(_C, module) {
  module.doc() = "warpweave's MLIR passes";
  error = PyErr_NewException("warpweave._C.Error", PyExc_RuntimeError, nullptr);
  kernelError = PyErr_NewException("warpweave._C.KernelError", error, nullptr);
  module.attr("Error") = py::handle(error);
  module.attr("KernelError") = py::handle(kernelError);
  py::class_<RunResult>(module, "Result", py::module_local())
      .def_readonly("text", &RunResult::text)
      .def_readonly("changed", &RunResult::changed)
      .def_readonly("uses_pipe", &RunResult::usesPipe)
      .def_readonly("findings", &RunResult::findings)
      .def_property_readonly("decisions", decisionsOf);
  module.def("run", run, py::arg("text"), py::arg("pipeline"),
             py::arg("triton_minor"));
  module.def("targets", targets);
  module.def("passes", warpweave::passSummaries);
}
