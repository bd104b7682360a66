/* The page that cmake/page.cmake made, as data. */
    .section .rodata
    .globl page_gzip_start, page_gzip_end
    .hidden page_gzip_start, page_gzip_end
page_gzip_start:
    .incbin "page.html.gz"
page_gzip_end:
    .section .note.GNU-stack, "", @progbits
