# Writes OUTPUT, a header with a hash of every file under SOURCES. It is part of each cache key, so
# that no build reads what a different one wrote.
file(GLOB_RECURSE files ${SOURCES}/*)
foreach(path IN LISTS files)
  file(SHA256 ${path} hash)
  string(APPEND hashes ${hash})
endforeach()
string(SHA256 hash ${hashes})
file(WRITE ${OUTPUT} "#define NF_SOURCE_HASH \"${hash}\"\n")
