// Filters, transforms and measures pictures.
#define cimg_display 0
#include "digest.h"
#include <CImg.h>

using Image = cimg_library::CImg<float>;

static void show(const char *name, const Image &image) { digest(name, image.data(), image.size() * sizeof(float)); }

int main() {
  for (int width : {5, 67, 700}) {
    Image image(width, width * 3 / 4, 1, 3), kernel(7, 7);
    for (float &value : image) value = draw() % 256;
    for (float &value : kernel) value = draw() / 1e11f;
    show("convolved", image.get_convolve(kernel));
    show("blurred", image.get_blur(2.5f));
    show("gradient", image.get_gradient("xy").get_append('c'));
    show("eroded", image.get_erode(5));
    show("mirrored", image.get_mirror('y').mirror('x'));
    show("permuted", image.get_permute_axes("cyxz"));
    show("norm", image.get_norm());
    show("summed", image.get_cumulate('y'));
    show("equalized", image.get_equalize(256));
    show("product", image.get_channel(0) * image.get_channel(1).transpose());
  }
}
