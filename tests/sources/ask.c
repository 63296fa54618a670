// Has no device code of its own.
#include <stdio.h>

int answer(void);

int main(void) { printf("%d\n", answer()); }
