# Lays out what `run` has measured. A line has a name, four times in seconds with a place after the second, and three sizes.
BEGIN { row = "%-15s %10s %10s %-3s %10s %12s\n"; printf row, "seconds", "CPU", "default", "on", "kernels", "with copies" }
{ printf row, $1, $2, $3, $4, $5, $6; fflush() }
$4 == "GPU" && $1 != "product" { started += log($2 / $3); warm += log($2 / $6); count++ }
$1 == "product" { product = $5 }
# Each of a step's two sweeps reads and writes a matrix, as a copy does.
$1 == "jacobi-2d" && $5 > 0 { jacobi = 2 * $8 * $7 * $7 / $5 / (side * side / copy) }
END {
  if (product && cublas != "-") printf "cuBLAS takes %s seconds: the product's kernel has %.0f%% of its speed\n", cublas, 100 * cublas / product
  if (product && cublas == "-") print "cuBLAS does not load: name it in CUBLAS"
  if (jacobi) printf "jacobi-2d's kernels have %.0f%% of the bandwidth of a copy\n", 100 * jacobi
  if (count) printf "%d go to the GPU by default: %.2f times the CPU's speed with copies, %.2f with the driver's start too\n", count, exp(warm / count), exp(started / count)
}
