// An image owns its pixels but has no copy constructor, so a copy frees them too.
#include <cstdio>

class Image {
 public:
  explicit Image(int side) : size(side * side), pixels(new unsigned char[size]()) {}
  ~Image() { delete[] pixels; }

  int brightness() const {
    int sum = 0;
    for (int i = 0; i < size; i++) sum += pixels[i];
    return sum / size;
  }

 private:
  int size;
  unsigned char* pixels;
};

void print_brightness(const Image& original) {
  Image preview = original;
  std::printf("brightness %d\n", preview.brightness());
}

int main() {
  Image photo(8);
  print_brightness(photo);
  return 0;
}
