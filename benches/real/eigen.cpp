// Dense products and decompositions, and a sparse solve.
#include "digest.h"
#include <Eigen/Dense>
#include <Eigen/Sparse>

using Eigen::MatrixXd;

static void show(const char *name, const MatrixXd &value) { digest(name, value.data(), value.size() * sizeof(double)); }

int main() {
  for (int n : {1, 7, 90, 401}) {
    MatrixXd a = MatrixXd::NullaryExpr(n, n, [] { return draw() / 2e9; }), b = a.transpose().reverse();
    MatrixXd positive = a * a.transpose() + MatrixXd::Identity(n, n);
    show("lazy", a.lazyProduct(b));
    show("sums", (a.rowwise() - b.colwise().mean()).cwiseAbs2().rowwise().sum());
    show("lu", a.partialPivLu().solve(b));
    show("cholesky", positive.llt().solve(b));
    show("qr", a.householderQr().matrixQR());
    show("eigenvalues", Eigen::SelfAdjointEigenSolver<MatrixXd>(positive).eigenvalues());
    Eigen::SparseMatrix<double> sparse = positive.sparseView(positive.mean(), 1);
    show("sparse", sparse * b);
  }
}
