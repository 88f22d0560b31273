// A loop's copy in a function of its own, which can be simplified freely and thrown away.
#include "shim.h"

#include "llvm/Analysis/AliasAnalysis.h"
#include "llvm/Analysis/LoopInfo.h"
#include "llvm/Analysis/ScalarEvolution.h"
#include "llvm/Analysis/ValueTracking.h"
#include "llvm/Analysis/VectorUtils.h"
#include "llvm/IR/IRBuilder.h"
#include "llvm/IR/PatternMatch.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/IR/IntrinsicInst.h"
#include "llvm/Support/KnownBits.h"
#include "llvm/Transforms/Utils/BasicBlockUtils.h"
#include "llvm/Transforms/Utils/Cloning.h"
#include "llvm/Transforms/Utils/Local.h"

using namespace llvm;

template <typename Item> struct List {
  Item *items;
  size_t count;
  Item *begin() const { return items; }
  Item *end() const { return items + count; }
};

namespace {

// Hedra's own code from an earlier run only ever stands in for the loops that follow it.
bool dropOwnCode(CallInst *call) {
  Function *callee = call->getCalledFunction();
  if (callee->getName().starts_with("hedra.stop_timing") || callee->getName().starts_with("hedra.profile.")) {
    if (!call->use_empty()) call->replaceAllUsesWith(Constant::getNullValue(call->getType()));
    return call->eraseFromParent(), true;
  }
  if (!callee->hasFnAttribute("hedra.replaced") || !call->getType()->isIntegerTy(1)) return false;
  call->replaceAllUsesWith(ConstantInt::getFalse(call->getContext()));
  return call->eraseFromParent(), true;
}

bool canInline(const Function &caller, const Function &callee) {
  for (auto key : {"target-features", "denormal-fp-math", "denormal-fp-math-f32"})
    if (caller.getFnAttribute(key) != callee.getFnAttribute(key)) return false;
  for (auto kind : {Attribute::OptimizeNone, Attribute::Naked, Attribute::StrictFP, Attribute::ReturnsTwice})
    if (callee.hasFnAttribute(kind)) return false;
  return !callee.isDeclaration() && !callee.isInterposable() && !callee.isVarArg() && !callee.hasPersonalityFn() &&
         none_of(callee, [](const BasicBlock &block) { return block.hasAddressTaken(); });
}

// The type in which the rest of the function accesses what a pointer points into.
Type *elementOf(Function &function, Value *pointer) {
  const Value *object = getUnderlyingObject(pointer, 12);
  for (Instruction &other : instructions(function))
    if (Value *address = getLoadStorePointerOperand(&other); address && getUnderlyingObject(address, 12) == object)
      if (Type *type = getLoadStoreType(&other); type->isFloatTy() || type->isDoubleTy() || type->isIntegerTy(32) || type->isIntegerTy(64))
        return type;
  return nullptr;
}

void pickLanes(TruncInst *cut) {
  using namespace PatternMatch;
  Value *whole = cut->getOperand(0), *vector = nullptr;
  uint64_t shift = 0;
  if (Value *shifted = nullptr; match(whole, m_LShr(m_Value(shifted), m_ConstantInt(shift)))) whole = shifted;
  if (!cut->getType()->isIntegerTy() || !match(whole, m_BitCast(m_Value(vector))) || !isa<FixedVectorType>(vector->getType())) return;
  unsigned lane = vector->getType()->getScalarSizeInBits(), bits = cut->getType()->getIntegerBitWidth();
  if (shift % lane || bits % lane || shift + bits > whole->getType()->getIntegerBitWidth()) return;
  IRBuilder<> builder(cut);
  Value *lanes = bits == lane ? builder.CreateExtractElement(vector, shift / lane)
                              : builder.CreateShuffleVector(vector, createSequentialMask(shift / lane, bits / lane, 0));
  cut->replaceAllUsesWith(builder.CreateBitCast(lanes, cut->getType()));
}

void expand(MemIntrinsic *bulk) {
  const uint64_t MOST_UNROLLED = 128;
  Function &function = *bulk->getFunction();
  auto *copy = dyn_cast<MemCpyInst>(bulk);
  auto *fill = isa<MemSetInst>(bulk) ? dyn_cast<ConstantInt>(cast<MemSetInst>(bulk)->getValue()) : nullptr;
  if (bulk->isVolatile() || (!copy && !fill)) return;
  IRBuilder<> builder(bulk);
  Type *element = elementOf(function, bulk->getRawDest());
  if (!element && copy) element = elementOf(function, copy->getRawSource());
  if (!element) element = builder.getIntNTy(bulk->getDestAlign().valueOrOne() >= 8 ? 64 : 32);
  unsigned bits = element->getPrimitiveSizeInBits(), shift = Log2_32(bits / 8);
  if (computeKnownBits(bulk->getLength(), function.getParent()->getDataLayout()).countMinTrailingZeros() < shift) return;
  Value *count = builder.CreateLShr(bulk->getLength(), shift, "", true);
  auto move = [&](Value *index) {
    Value *value = copy ? builder.CreateAlignedLoad(element, builder.CreateGEP(element, copy->getRawSource(), index), Align(1))
                        : builder.CreateBitCast(builder.getInt(APInt::getSplat(bits, fill->getValue())), element);
    builder.CreateAlignedStore(value, builder.CreateGEP(element, bulk->getRawDest(), index), Align(1));
  };
  if (auto *known = dyn_cast<ConstantInt>(count); known && known->getZExtValue() <= MOST_UNROLLED) {
    for (uint64_t index = 0; index < known->getZExtValue(); index++) move(ConstantInt::get(count->getType(), index));
    bulk->eraseFromParent();
    return;
  }
  BasicBlock *before = bulk->getParent(), *after = before->splitBasicBlock(bulk);
  BasicBlock *body = BasicBlock::Create(function.getContext(), "", &function, after);
  before->getTerminator()->eraseFromParent();
  builder.SetInsertPoint(before);
  builder.CreateCondBr(builder.CreateIsNull(count), after, body);
  builder.SetInsertPoint(body);
  PHINode *index = builder.CreatePHI(count->getType(), 2);
  move(index);
  Value *next = builder.CreateAdd(index, ConstantInt::get(count->getType(), 1));
  index->addIncoming(Constant::getNullValue(count->getType()), before), index->addIncoming(next, body);
  builder.CreateCondBr(builder.CreateICmpEQ(next, count), after, body);
  bulk->eraseFromParent();
}

} // namespace

extern "C" {

// Fills an empty function, whose arguments stand for `inputs`: first `prelude`, then the loop, whose header is the first
// of `blocks`, then a store of each result through the last argument. Any exit but the latch's is unreachable.
void hedra_copy_loop(Function *copy, List<Value *> inputs, List<Instruction *> prelude, List<BasicBlock *> blocks,
                     BasicBlock *before, BasicBlock *latch, List<Value *> results) {
  LLVMContext &context = copy->getContext();
  ValueToValueMapTy map;
  const DataLayout &layout = copy->getParent()->getDataLayout();
  for (auto [input, argument] : zip(inputs, copy->args())) {
    map[input] = &argument;
    bool mayBeNull = false, mayBeFreed = false;
    uint64_t bytes = input->getType()->isPointerTy() ? input->getPointerDereferenceableBytes(layout, mayBeNull, mayBeFreed) : 0;
    if (bytes && !mayBeNull) copy->addDereferenceableParamAttr(argument.getArgNo(), bytes);
  }
  IRBuilder<> builder(BasicBlock::Create(context, "", copy));
  for (Instruction *original : prelude) map[original] = builder.Insert(original->clone());
  for (BasicBlock *block : blocks) map[block] = CloneBasicBlock(block, map, "", copy);
  BasicBlock *entry = builder.GetInsertBlock(), *header = cast<BasicBlock>(map[blocks.items[0]]);
  builder.CreateBr(header);
  BasicBlock *exit = BasicBlock::Create(context, "", copy), *other = BasicBlock::Create(context, "", copy);
  builder.SetInsertPoint(other);
  builder.CreateUnreachable();
  builder.SetInsertPoint(exit);
  for (Value *result : results) builder.CreateStore(result, copy->getArg(inputs.count), true);
  builder.CreateRetVoid();
  for (BasicBlock *block : blocks) {
    Instruction *end = cast<BasicBlock>(map[block])->getTerminator();
    for (unsigned index = 0; index < end->getNumSuccessors(); index++)
      if (!map.count(end->getSuccessor(index))) end->setSuccessor(index, block == latch ? exit : other);
  }
  map[before] = entry;
  for (Instruction &instruction : make_early_inc_range(instructions(copy))) {
    instruction.dropDbgRecords();
    RemapInstruction(&instruction, map, RF_NoModuleLevelChanges | RF_IgnoreMissingLocals);
    if (instruction.isLifetimeStartOrEnd()) instruction.eraseFromParent();
  }
}

// Inlines the calls whose bodies are here, until the function has `most` instructions. Returns how many.
unsigned hedra_inline_calls(Function *function, unsigned most) {
  SmallVector<CallInst *> pending;
  for (Instruction &instruction : instructions(function))
    if (auto *call = dyn_cast<CallInst>(&instruction)) pending.push_back(call);
  unsigned inlined = 0, size = function->getInstructionCount();
  while (!pending.empty()) {
    CallInst *call = pending.pop_back_val();
    Function *callee = call->getCalledFunction();
    if (!callee || dropOwnCode(call) || !canInline(*function, *callee)) continue;
    if ((size += callee->getInstructionCount()) > most) break;
    InlineFunctionInfo info;
    if (!InlineFunction(*call, info, false, nullptr, false).isSuccess()) continue;
    inlined++;
    for (CallBase *inner : info.InlinedCallSites)
      if (auto *plain = dyn_cast<CallInst>(inner)) pending.push_back(plain);
  }
  for (Instruction &instruction : make_early_inc_range(instructions(function))) {
    // Fortran's tags say that a callee's arguments lie apart, which holds only within one call.
    if (inlined) instruction.setMetadata(LLVMContext::MD_tbaa, nullptr);
    auto *load = dyn_cast<LoadInst>(&instruction);
    if (load && load->isAtomic() && load->getPointerOperand()->getName().starts_with("hedra.records"))
      load->replaceAllUsesWith(Constant::getNullValue(load->getType())), load->eraseFromParent();
  }
  return inlined;
}

// Removes some blocks, and those that must lead to them. A branch that avoids them becomes a call of `promise` with
// the condition under which it does. Returns false if they cannot be avoided.
bool hedra_avoid_blocks(Function *function, List<BasicBlock *> blocks, Function *promise) {
  SmallSetVector<BasicBlock *, 8> avoided(blocks.begin(), blocks.end());
  auto isAvoided = [&](BasicBlock *block) { return avoided.contains(block); };
  for (size_t next = 0; next < avoided.size(); next++)
    for (BasicBlock *from : predecessors(avoided[next]))
      if (!isa<BranchInst>(from->getTerminator()) || all_of(successors(from), isAvoided)) avoided.insert(from);
  if (isAvoided(&function->getEntryBlock())) return false;
  for (BasicBlock &block : *function) {
    if (isAvoided(&block) || none_of(successors(&block), isAvoided)) continue;
    auto *branch = cast<BranchInst>(block.getTerminator());
    unsigned kept = isAvoided(branch->getSuccessor(0));
    IRBuilder<> builder(branch);
    builder.CreateCall(promise, kept ? builder.CreateNot(branch->getCondition()) : branch->getCondition());
    builder.CreateBr(branch->getSuccessor(kept));
    branch->getSuccessor(!kept)->removePredecessor(&block, true);
    branch->eraseFromParent();
  }
  EliminateUnreachableBlocks(*function, nullptr, true);
  return true;
}

// A function of a truth value that no pass removes, and that gets in the way of none.
Function *hedra_declare_promise(Module *module, Text name) {
  auto *type = FunctionType::get(Type::getVoidTy(module->getContext()), {Type::getInt1Ty(module->getContext())}, false);
  Function *promise = Function::Create(type, GlobalValue::ExternalLinkage, StringRef(name), module);
  promise->setOnlyAccessesInaccessibleMemory(), promise->setDoesNotThrow(), promise->setWillReturn();
  return promise;
}

// Asks for inner loops of a few trips to be unrolled, while the function stays within `most` instructions. Returns
// whether there are any.
bool hedra_mark_short_loops(Host *host, Function *function, unsigned most) {
  const unsigned MOST_TRIPS = 8, MOST_UNROLLED = 3000;
  host->analyses.clear(*function, function->getName());
  SmallVector<Loop *, 4> loops = host->analyses.getResult<LoopAnalysis>(*function).getLoopsInPreorder();
  unsigned size = function->getInstructionCount();
  SmallPtrSet<Loop *, 8> taken;
  for (Loop *loop : loops) {
    if (loop->isOutermost() || any_of(taken, [&](Loop *outer) { return outer->contains(loop); })) continue;
    unsigned trips = host->analyses.getResult<ScalarEvolutionAnalysis>(*function).getSmallConstantMaxTripCount(loop), unrolled = 0;
    for (BasicBlock *block : loop->blocks()) unrolled += std::min(trips, MOST_TRIPS) * block->size();
    if (!trips || trips > MOST_TRIPS || unrolled > MOST_UNROLLED || size + unrolled > most) continue;
    LLVMContext &context = function->getContext();
    loop->setLoopID(makePostTransformationMetadata(context, nullptr, {}, MDNode::get(context, MDString::get(context, "llvm.loop.unroll.full"))));
    taken.insert(loop), size += unrolled;
  }
  return !taken.empty();
}

// Undoes what LLVM makes of plain code and its scalarizer leaves: loads, stores, gathers and scatters with constant
// masks, lanes that are shifted out of a vector as out of an integer, and flags of one bit in memory.
void hedra_loosen(Function *function) {
  for (Instruction &instruction : make_early_inc_range(instructions(function))) {
    if (auto *cut = dyn_cast<TruncInst>(&instruction)) pickLanes(cut);
    if (auto *load = dyn_cast<LoadInst>(&instruction); load && load->isSimple() && load->getType()->isIntegerTy(1)) {
      IRBuilder<> builder(load);
      load->replaceAllUsesWith(builder.CreateTrunc(builder.CreateLoad(builder.getInt8Ty(), load->getPointerOperand()), load->getType()));
      load->eraseFromParent();
      continue;
    }
    auto *call = dyn_cast<IntrinsicInst>(&instruction);
    Intrinsic::ID id = call ? call->getIntrinsicID() : Intrinsic::not_intrinsic;
    bool stores = id == Intrinsic::masked_store || id == Intrinsic::masked_scatter;
    bool isScattered = id == Intrinsic::masked_gather || id == Intrinsic::masked_scatter;
    if (!stores && !isScattered && id != Intrinsic::masked_load) continue;
    auto *mask = dyn_cast<Constant>(call->getArgOperand(stores + 1));
    Value *cells = call->getArgOperand(stores ? 0 : 2);
    auto *type = dyn_cast<FixedVectorType>(cells->getType());
    if (!mask || !type || mask->containsConstantExpression()) continue;
    if (!isScattered && !type->getElementType()->isIEEELikeFPTy()) continue;
    IRBuilder<> builder(call);
    for (unsigned lane = 0; lane < type->getNumElements(); lane++) {
      if (!mask->getAggregateElement(lane)->isOneValue()) continue;
      Value *place = call->getArgOperand(stores);
      Value *cell = isScattered ? builder.CreateExtractElement(place, lane) : builder.CreateConstGEP1_64(type->getElementType(), place, lane);
      if (stores) builder.CreateAlignedStore(builder.CreateExtractElement(cells, lane), cell, Align(1));
      else cells = builder.CreateInsertElement(cells, builder.CreateAlignedLoad(type->getElementType(), cell, Align(1)), lane);
    }
    if (!stores) call->replaceAllUsesWith(cells);
    call->eraseFromParent();
  }
}

// Writes `memset` and `memcpy` as loads and stores of elements. Returns whether there were any.
bool hedra_expand_bulk(Function *function) {
  SmallVector<MemIntrinsic *> found;
  for (Instruction &instruction : instructions(function))
    if (auto *bulk = dyn_cast<MemIntrinsic>(&instruction)) found.push_back(bulk);
  for_each(found, expand);
  return !found.empty();
}

bool hedra_are_distinct_objects(const Value *first, const Value *second) {
  first = getUnderlyingObject(first, 12), second = getUnderlyingObject(second, 12);
  auto isNewerThan = [](const Value *own, const Value *other) { return isIdentifiedFunctionLocal(own) && isa<Argument>(other); };
  return first != second &&
         ((isIdentifiedObject(first) && isIdentifiedObject(second)) || isNewerThan(first, second) || isNewerThan(second, first));
}

const void *hedra_type_tag(Instruction *access) { return access->getMetadata(LLVMContext::MD_tbaa); }
}
