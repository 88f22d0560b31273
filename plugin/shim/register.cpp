// The plugin's entry point: its passes, its options, and its diagnostics.
#include "shim.h"
#include "llvm/Analysis/LoopInfo.h"
#include "llvm/Analysis/OptimizationRemarkEmitter.h"
#include "llvm/IR/DiagnosticInfo.h"
#include "llvm/Passes/PassBuilder.h"
#include "llvm/Support/CommandLine.h"
#include "llvm/Support/Path.h"
#include "llvm/Transforms/Utils/LoopUtils.h"
#if LLVM_VERSION_MAJOR >= 22
#include "llvm/Plugins/PassPlugin.h"
#else
#include "llvm/Passes/PassPlugin.h"
#endif

using namespace llvm;

// In step with `Mode` in Rust.
enum class Mode : int { Pipeline, Standalone, PrintScops, PrintDeps, PrintAst };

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

cl::list<std::string, bool, OptionParser> options("hedra-", cl::AlwaysPrefix, cl::value_desc("option"),
                                                  cl::desc("An option of the Hedra loop optimizer"));

// Tags the loops of functions with `annotate("hedra.off")`. The tags go along when such a function is inlined.
struct TagOffPass : PassInfoMixin<TagOffPass> {
  PreservedAnalyses run(Module &module, ModuleAnalysisManager &analyses) {
    GlobalVariable *annotations = module.getNamedGlobal("llvm.global.annotations");
    if (!annotations || !annotations->hasInitializer()) return PreservedAnalyses::all();
    auto &functions = analyses.getResult<FunctionAnalysisManagerModuleProxy>(module).getManager();
    bool changed = false;
    for (Value *entry : annotations->getInitializer()->operands()) {
      auto *fields = dyn_cast<ConstantStruct>(entry);
      if (!fields || fields->getNumOperands() < 2) continue;
      auto *function = dyn_cast<Function>(fields->getOperand(0)->stripPointerCasts());
      auto *global = dyn_cast<GlobalVariable>(fields->getOperand(1)->stripPointerCasts());
      auto *text = global && global->hasInitializer() ? dyn_cast<ConstantDataArray>(global->getInitializer()) : nullptr;
      if (!function || function->isDeclaration() || !text || !text->isCString()) continue;
      if (text->getAsCString() != "hedra.off") continue;
      for (Loop *loop : functions.getResult<LoopAnalysis>(*function).getLoopsInPreorder())
        addStringMetadataToLoop(loop, "hedra.off", 1), changed = true;
    }
    return changed ? PreservedAnalyses::none() : PreservedAnalyses::all();
  }
};

struct HedraPass : PassInfoMixin<HedraPass> {
  Mode mode;
  explicit HedraPass(Mode mode) : mode(mode) {}

  PreservedAnalyses run(Module &module, ModuleAnalysisManager &analyses) {
    Host host{analyses.getResult<FunctionAnalysisManagerModuleProxy>(module).getManager()};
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
  builder.registerPipelineStartEPCallback([](ModulePassManager &passes, OptimizationLevel level) {
    if (level.getSpeedupLevel() >= 2) passes.addPass(TagOffPass());
  });
  builder.registerOptimizerEarlyEPCallback([](ModulePassManager &passes, OptimizationLevel level, auto...) {
    if (level.getSpeedupLevel() >= 2 && level.getSizeLevel() == 0) passes.addPass(HedraPass(Mode::Pipeline));
  });
  auto isFullLto = std::make_shared<bool>(false);
  builder.registerFullLinkTimeOptimizationEarlyEPCallback([=](ModulePassManager &, auto) { *isFullLto = true; });
  builder.registerVectorizerStartEPCallback([=](FunctionPassManager &passes, OptimizationLevel level) {
    if (*isFullLto && level.getSpeedupLevel() >= 2 && level.getSizeLevel() == 0) passes.addPass(LinkTimePass());
  });
  builder.registerPipelineParsingCallback([](StringRef name, ModulePassManager &passes, auto) {
    static const std::pair<StringRef, Mode> named[] = {{"hedra", Mode::Standalone},
                                                       {"print<hedra-scops>", Mode::PrintScops},
                                                       {"print<hedra-deps>", Mode::PrintDeps},
                                                       {"print<hedra-ast>", Mode::PrintAst}};
    for (auto [known, mode] : named)
      if (name == known) return passes.addPass(TagOffPass()), passes.addPass(HedraPass(mode)), true;
    return false;
  });
}

template <typename Remark> void remark(Instruction *at, StringRef name, StringRef message) {
  Remark remark("hedra", name, DiagnosticLocation(DebugLoc(userLocation(at))), at->getParent());
  remark << message;
  at->getContext().diagnose(remark);
}

} // namespace

extern "C" {

void hedra_plugin_info(void *info) {
  new (info) PassPluginLibraryInfo{LLVM_PLUGIN_API_VERSION, "hedra", "0.1.0", registerPasses};
}

// `kind` is in step with `Verdict` in Rust.
void hedra_remark(LLVMValueRef at, int kind, Text name, Text message) {
  auto *instruction = unwrap<Instruction>(at);
  if (kind == 0) remark<OptimizationRemark>(instruction, name, message);
  if (kind == 1) remark<OptimizationRemarkMissed>(instruction, name, message);
  if (kind == 2) remark<OptimizationRemarkAnalysis>(instruction, name, message);
}

// The text lasts until the thread's next call.
Text hedra_file(LLVMValueRef instruction) {
  static thread_local std::string path;
  const DILocation *at = userLocation(unwrap<Instruction>(instruction));
  path = at ? at->getFilename().str() : "";
  if (at && !at->getDirectory().empty() && !sys::path::is_absolute(path)) path = at->getDirectory().str() + "/" + path;
  return textOf(path);
}

void hedra_diagnose(LLVMModuleRef module, bool error, Text message) {
  std::string text = StringRef(message).str();
  unwrap(module)->getContext().diagnose(DiagnosticInfoInlineAsm(0, text, error ? DS_Error : DS_Warning));
}

bool hedra_run_passes(Host *host, LLVMValueRef function, Text pipeline) {
  FunctionPassManager passes;
  if (Error error = PassBuilder().parsePassPipeline(passes, pipeline)) return consumeError(std::move(error)), false;
  host->analyses.invalidate(*unwrap<Function>(function), PreservedAnalyses::none());
  passes.run(*unwrap<Function>(function), host->analyses);
  return true;
}
}
