# cmake -DFILE=PATH -P gzip.cmake writes PATH.gz.
set(ENV{SOURCE_DATE_EPOCH} 0) # no time stamp in the header
file(ARCHIVE_CREATE OUTPUT ${FILE}.gz PATHS ${FILE} FORMAT raw COMPRESSION GZip COMPRESSION_LEVEL 9)
