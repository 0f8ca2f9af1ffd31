// A long label runs out of its array and into the pointer after it.
#include <stdio.h>
#include <string.h>

struct rate {
  long cents_per_kilo;
};

struct parcel {
  char label[16];
  const struct rate* rate;
  long kilos;
};

static void set_label(struct parcel* parcel, const char* label) {
  strcpy(parcel->label, label);
}

static long price(const struct parcel* parcel) {
  return parcel->kilos * parcel->rate->cents_per_kilo;
}

int main(void) {
  static const struct rate standard = {250};
  const char* labels[] = {"books", "lamp", "a box of winter clothes"};
  for (int i = 0; i < 3; i++) {
    struct parcel parcel = {.rate = &standard, .kilos = i + 1};
    set_label(&parcel, labels[i]);
    printf("%ld\n", price(&parcel));
  }
  return 0;
}
