// Facts about the IR and the target that LLVM's C API does not give.
#include "shim.h"
#include "llvm/Analysis/AliasAnalysis.h"
#include "llvm/Analysis/BlockFrequencyInfo.h"
#include "llvm/Analysis/Loads.h"
#include "llvm/Analysis/LoopInfo.h"
#include "llvm/Analysis/ProfileSummaryInfo.h"
#include "llvm/Analysis/TargetLibraryInfo.h"
#include "llvm/Analysis/ValueTracking.h"
#include "llvm/Analysis/VectorUtils.h"
#include "llvm/BinaryFormat/Dwarf.h"
#include "llvm/IR/DebugInfo.h"
#include "llvm/IR/Dominators.h"
#include "llvm/IR/IntrinsicInst.h"
#include "llvm/IR/Operator.h"
#include "llvm/IR/ProfDataUtils.h"
#include "llvm/MC/MCSubtargetInfo.h"
#include "llvm/MC/TargetRegistry.h"
#include "llvm/Support/KnownBits.h"
#include <dlfcn.h>

using namespace llvm;

#if LLVM_VERSION_MAJOR >= 22
static const Triple &tripleArgument(const Triple &triple) { return triple; }
#else
static const std::string &tripleArgument(const Triple &triple) { return triple.str(); }
#endif

extern "C" {

// Splits an address computation into a constant and at most `room` scaled values. Returns their number, or -1.
int hedra_gep_offsets(LLVMModuleRef module, LLVMValueRef gep, int64_t *constant, LLVMValueRef *values, int64_t *scales,
                      int room) {
  auto *address = cast<GEPOperator>(unwrap(gep));
  const DataLayout &layout = unwrap(module)->getDataLayout();
  unsigned bits = layout.getIndexSizeInBits(address->getPointerAddressSpace());
#if LLVM_VERSION_MAJOR >= 20
  SmallMapVector<Value *, APInt, 4> scaled;
#else
  MapVector<Value *, APInt> scaled;
#endif
  APInt offset(bits, 0);
  if (bits > 64 || !address->collectOffset(layout, bits, scaled, offset) || int(scaled.size()) > room) return -1;
  *constant = offset.getSExtValue();
  for (auto &[value, scale] : scaled) *values++ = wrap(value), *scales++ = scale.getSExtValue();
  return scaled.size();
}

// The least and greatest signed value of an integer of at most 64 bits, wherever it is computed.
void hedra_signed_range(LLVMModuleRef module, LLVMValueRef value, int64_t *low, int64_t *high) {
  KnownBits bits = computeKnownBits(unwrap(value), unwrap(module)->getDataLayout());
  ConstantRange range = ConstantRange::fromKnownBits(bits, true)
                            .intersectWith(computeConstantRange(unwrap(value), true), ConstantRange::Signed);
  *low = range.getSignedMin().getSExtValue(), *high = range.getSignedMax().getSExtValue();
}

// Whether two accesses can never touch the same byte, in any iterations of any loops.
bool hedra_never_alias(Host *host, LLVMValueRef first, LLVMValueRef firstBase, LLVMValueRef second,
                       LLVMValueRef secondBase) {
  auto anywhere = [](LLVMValueRef access, LLVMValueRef base) {
    AAMDNodes tags;
    tags.TBAA = unwrap<Instruction>(access)->getAAMetadata().TBAA;
    return MemoryLocation::getBeforeOrAfter(unwrap(base), tags);
  };
  AAResults &aliases = host->analyses.getResult<AAManager>(*unwrap<Instruction>(first)->getFunction());
  return aliases.isNoAlias(anywhere(first, firstBase), anywhere(second, secondBase));
}

bool hedra_precedes_full_lto(Host *host) { return host->precedesFullLto; }

// LLVM's own guesses do not count: to those, all the work of a program that ends with `exit` is cold.
bool hedra_is_cold(Host *host, LLVMBasicBlockRef reference) {
  BasicBlock *header = unwrap(reference);
  Function &function = *header->getParent();
  if (function.hasFnAttribute(Attribute::Cold)) return true;
  if (function.hasProfileData())
    return ProfileSummaryInfo(*function.getParent())
        .isColdBlock(header, &host->analyses.getResult<BlockFrequencyAnalysis>(function));
  // `__builtin_expect` leaves one chance in two thousand.
  for (auto *node = host->analyses.getResult<DominatorTreeAnalysis>(function).getNode(header); node; node = node->getIDom()) {
    BasicBlock *block = node->getBlock(), *from = block->getSinglePredecessor();
    SmallVector<uint32_t, 2> weights;
    if (!from || !extractBranchWeights(*from->getTerminator(), weights) || weights.size() != 2) continue;
    bool isFirst = from->getTerminator()->getSuccessor(0) == block;
    Loop *loop = host->analyses.getResult<LoopAnalysis>(function).getLoopFor(from);
    if (uint64_t(weights[!isFirst]) * 1000 < weights[isFirst] && (!loop || loop->contains(block))) return true;
  }
  return false;
}

bool hedra_load_cannot_trap(LLVMValueRef load) {
  auto *read = unwrap<LoadInst>(load);
  return isDereferenceablePointer(read->getPointerOperand(), read->getType(), read->getModule()->getDataLayout());
}

LLVMValueRef hedra_underlying_object(LLVMValueRef pointer) { return wrap(getUnderlyingObject(unwrap(pointer), 12)); }

// Whether the compiler itself links a function of this name, which is then one of the system's. This only words remarks.
bool hedra_is_of_system(Text name) { return dlsym(RTLD_DEFAULT, StringRef(name).str().c_str()); }

// In step with `CallFacts` in Rust.
unsigned hedra_call_facts(Host *host, LLVMValueRef value) {
  auto *call = unwrap<CallInst>(value);
  auto &library = host->analyses.getResult<TargetLibraryAnalysis>(*call->getFunction());
  LibFunc known;
  bool plain = call->doesNotThrow() && call->willReturn() && !call->isConvergent() && !call->isInlineAsm() &&
               !call->hasOperandBundles() && !call->isStrictFP() && call->getCalledFunction();
  bool fromLibrary = plain && call->getCalledFunction()->isDeclarationForLinker() &&
                     library.getLibFunc(*call, known) && library.has(known);
  return (plain && call->doesNotAccessMemory()) | (fromLibrary && call->onlyWritesMemory()) << 1 |
         isTriviallyVectorizable(call->getIntrinsicID()) << 2 | fromLibrary << 3;
}

// The name of the function that does a call for this many lanes in the user's vector library, if there is one.
Text hedra_vector_variant(Host *host, LLVMValueRef value, unsigned lanes) {
  auto *call = unwrap<CallInst>(value);
  auto &library = host->analyses.getResult<TargetLibraryAnalysis>(*call->getFunction());
  if (!call->getCalledFunction()->isDeclarationForLinker() || call->isNoBuiltin()) return {};
  return textOf(library.getVectorizedFunction(call->getCalledFunction()->getName(), ElementCount::getFixed(lanes)));
}

bool hedra_has_feature(LLVMValueRef value, Text feature) {
  auto *function = unwrap<Function>(value);
  Triple triple(function->getParent()->getTargetTriple());
  StringRef name = function->getFnAttribute("target-cpu").getValueAsString();
  StringRef features = function->getFnAttribute("target-features").getValueAsString();
  // Nearly all functions have the target of the one before, which is slow to set up.
  static thread_local std::string last;
  static thread_local MCSubtargetInfo *cpu;
  if (std::string key = triple.str() + ' ' + name.str() + ' ' + features.str(); key != last) {
    std::string problem;
    const Target *target = TargetRegistry::lookupTarget(tripleArgument(triple), problem);
    delete std::exchange(cpu, target ? target->createMCSubtargetInfo(tripleArgument(triple), name, features) : nullptr);
    last = key;
  }
  if (!cpu) return false;
  for (const SubtargetFeatureKV &known : cpu->getAllProcessorFeatures())
    if (StringRef(feature) == known.Key) return cpu->getFeatureBits()[known.Value];
  return false;
}

// The source variable that holds a value, when debug information has it.
static DIVariable *variableOf(Value *value) {
  if (isa<Constant>(value)) return nullptr;
  SmallVector<DbgVariableRecord *> records;
#if LLVM_VERSION_MAJOR >= 22
  findDbgUsers(value, records);
#else
  SmallVector<DbgVariableIntrinsic *> calls;
  findDbgUsers(calls, value, &records);
#endif
  for (auto *record : records)
    if (!record->getDebugLoc().getInlinedAt() && !record->getVariable()->isArtificial()) return record->getVariable();
  return nullptr;
}

Text hedra_source_name(LLVMValueRef value) {
  DIVariable *variable = variableOf(unwrap(value));
  return variable ? textOf(variable->getName()) : Text{};
}

// The member at `offset` in the record that a variable is or points to.
Text hedra_member_name(LLVMValueRef holder, int64_t offset) {
  DIVariable *variable = variableOf(unwrap(holder));
  SmallVector<DIGlobalVariableExpression *> globals;
  if (auto *global = dyn_cast<GlobalVariable>(unwrap(holder))) global->getDebugInfo(globals);
  if (globals.size() == 1) variable = globals[0]->getVariable();
  DIType *type = variable ? variable->getType() : nullptr;
  while (auto *derived = dyn_cast_or_null<DIDerivedType>(type)) type = derived->getBaseType();
  auto *record = dyn_cast_or_null<DICompositeType>(type);
  DIDerivedType *found = nullptr;
  if (!record || offset < 0) return {};
  for (DINode *element : record->getElements())
    if (auto *member = dyn_cast<DIDerivedType>(element))
      if (member->getTag() == dwarf::DW_TAG_member && !member->isStaticMember() &&
          member->getOffsetInBits() <= uint64_t(offset) * 8)
        found = member;
  return found ? textOf(found->getName()) : Text{};
}

const DILocation *hedra_location(LLVMValueRef value) { return userLocation(unwrap<Instruction>(value)); }

unsigned hedra_line(const DILocation *at) { return at ? at->getLine() : 0; }

Text hedra_routine_name(const DILocation *at) { return at ? textOf(at->getScope()->getSubprogram()->getName()) : Text{}; }

Text hedra_type_name(LLVMValueRef access) {
  MDNode *tag = unwrap<Instruction>(access)->getMetadata(LLVMContext::MD_tbaa);
  auto *type = tag && tag->getNumOperands() > 1 ? dyn_cast_or_null<MDNode>(tag->getOperand(1)) : nullptr;
  auto *name = type && type->getNumOperands() ? dyn_cast_or_null<MDString>(type->getOperand(0)) : nullptr;
  return name ? textOf(name->getString()) : Text{};
}

// The whole name of a hint that starts with `prefix`, of the loop that this branch closes.
Text hedra_loop_hint(Instruction *branch, Text prefix) {
  if (MDNode *loop = branch->getMetadata(LLVMContext::MD_loop))
    for (const MDOperand &operand : drop_begin(loop->operands()))
      if (auto *hint = dyn_cast<MDNode>(operand); hint && hint->getNumOperands())
        if (auto *name = dyn_cast_or_null<MDString>(hint->getOperand(0)); name && name->getString().starts_with(prefix))
          return textOf(name->getString());
  return {};
}

LLVMValueRef hedra_case_value(LLVMValueRef value, unsigned index) {
  return wrap((unwrap<SwitchInst>(value)->case_begin() + index)->getCaseValue());
}

// Whether a constant is the address of thread-local data, or is made from one.
bool hedra_depends_on_thread(LLVMValueRef constant) { return unwrap<Constant>(constant)->isThreadDependent(); }

bool hedra_is_disjoint_or(LLVMValueRef value) {
  auto *instruction = dyn_cast<PossiblyDisjointInst>(unwrap(value));
  return instruction && instruction->isDisjoint();
}

// Whether the flags of an operation let it give more than one result.
bool hedra_has_open_result(LLVMValueRef value) {
  auto *operation = dyn_cast<FPMathOperator>(unwrap(value));
  return operation && operation->getFastMathFlags().any();
}

// Whether inline assembly can be assembled. flang leaves out the parser, which its LLVM has all the same.
bool hedra_can_assemble_x86(LLVMModuleRef module) {
  std::string problem;
  const Target *target = TargetRegistry::lookupTarget(unwrap(module)->getTargetTriple(), problem);
  if (target && !target->hasMCAsmParser())
    if (void *add = dlsym(RTLD_DEFAULT, "LLVMInitializeX86AsmParser")) reinterpret_cast<void (*)()>(add)();
  return target && target->hasMCAsmParser();
}

bool hedra_is_same_operation(LLVMValueRef first, LLVMValueRef second) {
  auto *one = dyn_cast<Instruction>(unwrap(first)), *other = dyn_cast<Instruction>(unwrap(second));
  if (!one || !other || !one->isSameOperationAs(other) || !one->hasSameSubclassOptionalData(other)) return false;
  auto *call = dyn_cast<CallBase>(one);
  return !call || call->getCalledOperand() == cast<CallBase>(other)->getCalledOperand();
}

bool hedra_may_reassociate(LLVMValueRef value) {
  auto *operation = dyn_cast<FPMathOperator>(unwrap(value));
  return operation && operation->hasAllowReassoc() && operation->hasNoSignedZeros();
}

bool hedra_may_approximate(LLVMValueRef value) {
  auto *operation = dyn_cast<FPMathOperator>(unwrap(value));
  return operation && operation->hasApproxFunc();
}
}
