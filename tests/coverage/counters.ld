/* Puts gcov's counters in pages of their own, for counters.c. */
SECTIONS {
    .counters ALIGN(CONSTANT(MAXPAGESIZE)) : {
        HIDDEN(counters_begin = .);
        *(.bss.__gcov0.*)
        . = ALIGN(CONSTANT(MAXPAGESIZE));
        HIDDEN(counters_end = .);
    }
} INSERT BEFORE .bss;
