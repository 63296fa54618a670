// Makes a preamble do harm: a compiler that gets one, and the option $HARM_IF, also gets $HARM.
#define _GNU_SOURCE
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

int execvp(const char *program, char *const arguments[]) {
  char *longer[1024] = {0};
  int count = 0, conditions = 0;
  for (; arguments[count]; count++) {
    longer[count] = arguments[count];
    conditions += !strcmp(longer[count], "-include-pch") + !strcmp(longer[count], getenv("HARM_IF"));
  }
  longer[count] = conditions == 2 ? getenv("HARM") : NULL;
  return execvpe(program, longer, environ);
}
