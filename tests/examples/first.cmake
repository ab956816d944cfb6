# Checks that PROGRAM, built from docs/examples/first.c, prints its product, and that the README shows that file.
execute_process(COMMAND ${PROGRAM} OUTPUT_VARIABLE printed RESULT_VARIABLE status)
if(NOT status EQUAL 0 OR NOT printed STREQUAL "58 64\n139 154\n")
    message(FATAL_ERROR "${PROGRAM} ended with ${status} and printed:\n${printed}")
endif()

file(READ ${ROOT}/README.md readme)
file(READ ${ROOT}/docs/examples/first.c example)
string(FIND "${readme}" "```c\n" first_block)
string(FIND "${readme}" "```c\n${example}```\n" example_block)
if(example_block EQUAL -1 OR NOT example_block EQUAL first_block)
    message(FATAL_ERROR "The first C block of README.md differs from docs/examples/first.c.")
endif()
