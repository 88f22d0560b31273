// One dense layer of a network, for `hedra cache`.
!square = memref<1024x1024xf32>

func.func @layer(%input: !square, %weights: !square, %output: !square) {
  %zero = arith.constant 0.0 : f32
  %sums = memref.alloc() : !square
  linalg.fill ins(%zero : f32) outs(%sums : !square)
  linalg.matmul ins(%input, %weights : !square, !square) outs(%sums : !square)
  linalg.transpose ins(%sums : !square) outs(%output : !square) permutation = [1, 0]
  return
}
