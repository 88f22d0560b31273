// The plugin's entry point: its passes, its options, and its diagnostics.
#include "late.h"
#include "shim.h"
#include "tags.h"
#include "llvm/Analysis/OptimizationRemarkEmitter.h"
#include "llvm/IR/DiagnosticInfo.h"
#include "llvm/Passes/PassBuilder.h"
#include "llvm/Support/CommandLine.h"
#include "llvm/Support/Path.h"
#if LLVM_VERSION_MAJOR >= 22
#include "llvm/Plugins/PassPlugin.h"
#else
#include "llvm/Passes/PassPlugin.h"
#endif
#include <dlfcn.h>

using namespace llvm;

// In step with `Mode` in Rust.
enum class Mode : int { Pipeline, Standalone, PrintScops, PrintDeps, PrintPlans, PrintAst };

extern "C" bool hedra_run(LLVMModuleRef module, LLVMValueRef only, Host *host, Mode mode);
extern "C" const char *hedra_take_option(Text option);

namespace {

// The shim's references to LLVM are weak, so that it gets this far in any version. No other initializer has run yet.
__attribute__((constructor(101))) void checkVersion() {
  unsigned major = 0, minor, patch;
  if (auto *volatile ask = &LLVMGetVersion) ask(&major, &minor, &patch);
  if (major == LLVM_VERSION_MAJOR) return;
  fprintf(stderr, "error: hedra: this plugin is built for LLVM %d, and cannot run in LLVM %s; use clang-%d, or `hedra cc`, "
          "which finds the right plugin\n", LLVM_VERSION_MAJOR, major ? std::to_string(major).c_str() : "before 16", LLVM_VERSION_MAJOR);
  _Exit(1);
}

// One prefix option takes every `-hedra-*`. LLVM would read an unknown one as `-h`, print its help and exit with 0.
struct OptionParser : cl::parser<std::string> {
  using cl::parser<std::string>::parser;
  bool parse(cl::Option &, StringRef, StringRef option, std::string &) {
    if (const char *problem = hedra_take_option(textOf(option))) {
      errs() << "error: " << problem << "\n";
      exit(1);
    }
    return false;
  }
};

// LLVM aborts if an option is registered twice, so that falls to the copy of the plugin that is loaded first.
// Returns that copy's entry point, unless it is this one.
using EntryPoint = PassPluginLibraryInfo (*)();
EntryPoint registerOptions() {
  if (cl::Option *known = cl::getRegisteredOptions().lookup("hedra-")) {
    Dl_info owner;
    void *library = dladdr(known, &owner) ? dlopen(owner.dli_fname, RTLD_LAZY | RTLD_NOLOAD) : nullptr;
    return library ? reinterpret_cast<EntryPoint>(dlsym(library, "llvmGetPassPluginInfo")) : nullptr;
  }
  static cl::list<std::string, bool, OptionParser> options("hedra-", cl::AlwaysPrefix, cl::value_desc("option"),
                                                           cl::desc("An option of the Hedra loop optimizer"));
  return nullptr;
}

const EntryPoint earlierCopy = registerOptions();

// PassBuilder keeps its tuning private. An explicit instantiation may name a private member.
const PipelineTuningOptions &tuningOf(const PassBuilder &);
template <PipelineTuningOptions PassBuilder::*Member> struct TuningAccess {
  friend const PipelineTuningOptions &tuningOf(const PassBuilder &builder) { return builder.*Member; }
};
template struct TuningAccess<&PassBuilder::PTO>;

struct HedraPass : PassInfoMixin<HedraPass> {
  Mode mode;
  bool precedesFullLto;
  explicit HedraPass(Mode mode, bool precedesFullLto = false) : mode(mode), precedesFullLto(precedesFullLto) {}

  PreservedAnalyses run(Module &module, ModuleAnalysisManager &analyses) {
    Host host{analyses.getResult<FunctionAnalysisManagerModuleProxy>(module).getManager(), precedesFullLto};
    return hedra_run(wrap(&module), nullptr, &host, mode) ? PreservedAnalyses::none() : PreservedAnalyses::all();
  }
};

// Between inlining and the vectorizers, full LTO takes only function passes. New functions join the end of its walk.
struct LinkTimePass : PassInfoMixin<LinkTimePass> {
  PreservedAnalyses run(Function &function, FunctionAnalysisManager &analyses) {
    Host host{analyses};
    bool changed = hedra_run(wrap(function.getParent()), wrap(&function), &host, Mode::Pipeline);
    return changed ? PreservedAnalyses::none() : PreservedAnalyses::all();
  }
};

void registerPasses(PassBuilder &builder) {
  // A plugin that is named twice runs once.
  ModulePassManager probe;
  if (!errorToBool(builder.parsePassPipeline(probe, "hedra"))) return;
  Unrolling unrolling = tuningOf(builder).LoopUnrolling ? Unrolling::On : Unrolling::Off;
  builder.registerPipelineStartEPCallback([=](ModulePassManager &passes, OptimizationLevel level) {
    if (level.getSpeedupLevel() >= 2) passes.addPass(TagPass(unrolling));
  });
  // LLVM 19 passes no phase, and has no place for the pass in full LTO either.
  builder.registerOptimizerEarlyEPCallback([](ModulePassManager &passes, OptimizationLevel level, auto... phase) {
    if (level.getSpeedupLevel() >= 2 && level.getSizeLevel() == 0)
      passes.addPass(HedraPass(Mode::Pipeline, ((phase == ThinOrFullLTOPhase::FullLTOPreLink) || ...)));
  });
  auto finish = [](ModulePassManager &passes, auto...) { passes.addPass(LatePass()); };
  builder.registerOptimizerLastEPCallback(finish);
  builder.registerFullLinkTimeOptimizationLastEPCallback(finish);
  auto isFullLto = std::make_shared<bool>(false);
  builder.registerFullLinkTimeOptimizationEarlyEPCallback([=](ModulePassManager &, auto) { *isFullLto = true; });
  builder.registerVectorizerStartEPCallback([=](FunctionPassManager &passes, OptimizationLevel level) {
    if (*isFullLto && level.getSpeedupLevel() >= 2 && level.getSizeLevel() == 0) passes.addPass(LinkTimePass());
  });
  builder.registerPipelineParsingCallback([](StringRef name, ModulePassManager &passes, auto) {
    static const std::pair<StringRef, Mode> named[] = {{"hedra", Mode::Standalone},
                                                       {"print<hedra-scops>", Mode::PrintScops},
                                                       {"print<hedra-deps>", Mode::PrintDeps},
                                                       {"print<hedra-plans>", Mode::PrintPlans},
                                                       {"print<hedra-ast>", Mode::PrintAst}};
    for (auto [known, mode] : named)
      if (name == known) {
        passes.addPass(TagPass(Unrolling::Unknown));
        passes.addPass(HedraPass(mode));
        passes.addPass(LatePass());
        return true;
      }
    return false;
  });
}

template <typename Remark> void remark(Function *function, const DILocation *at, StringRef name, StringRef message) {
  Remark remark("hedra", name, DiagnosticLocation(DebugLoc(at)), &function->getEntryBlock());
  remark << message;
  function->getContext().diagnose(remark);
}

} // namespace

extern "C" {

void hedra_plugin_info(void *info) {
  PassPluginLibraryInfo self{LLVM_PLUGIN_API_VERSION, "hedra", "0.1.0", registerPasses};
  new (info) PassPluginLibraryInfo(earlierCopy ? earlierCopy() : self);
}

// `kind` is in step with `Verdict` in Rust.
void hedra_remark(Function *function, const DILocation *at, int kind, Text name, Text message) {
  if (kind == 0) remark<OptimizationRemark>(function, at, name, message);
  if (kind == 1) remark<OptimizationRemarkMissed>(function, at, name, message);
  if (kind == 2) remark<OptimizationRemarkAnalysis>(function, at, name, message);
}

bool hedra_wants_remarks(Module *module) {
  return OptimizationRemarkEmitter::allowExtraAnalysis(module->getContext(), "hedra");
}

// The text lasts until the thread's next call.
Text hedra_file(LLVMValueRef instruction) {
  static thread_local std::string path;
  const DILocation *at = userLocation(unwrap<Instruction>(instruction));
  path = at ? at->getFilename().str() : "";
  if (at && !at->getDirectory().empty() && !sys::path::is_absolute(path)) path = at->getDirectory().str() + "/" + path;
  return textOf(path);
}

void hedra_error(LLVMModuleRef module, Text message) {
  std::string text = StringRef(message).str();
  unwrap(module)->getContext().diagnose(DiagnosticInfoInlineAsm(0, text, DS_Error));
}

bool hedra_run_passes(Host *host, LLVMValueRef function, Text pipeline) {
  FunctionPassManager passes;
  if (Error error = PassBuilder().parsePassPipeline(passes, pipeline)) return consumeError(std::move(error)), false;
  host->analyses.invalidate(*unwrap<Function>(function), PreservedAnalyses::none());
  passes.run(*unwrap<Function>(function), host->analyses);
  return true;
}
}
