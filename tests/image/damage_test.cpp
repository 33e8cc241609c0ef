#include <elf.h>
#include <fmt/core.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zstd.h>

#include <cstring>
#include <thread>

#include "image/helpers.h"

namespace softwarp::image {
namespace {

using testing::EndsWith;
using testing::HasSubstr;

template <typename T>
void put(std::string& bytes, size_t offset, T value) {
  std::memcpy(&bytes.at(offset), &value, sizeof value);
}

constexpr u64 kLz4 = 0x2000;
constexpr u64 kZstd = 0x8000;

// A fatbin with one compressed PTX entry.
std::string fatbin_of(const std::string& stored, u64 flags, u64 claimed_size) {
  std::string bytes(80, '\0');
  put<u64>(bytes, 0, 0x0010'0001'ba55ed50);
  put<u64>(bytes, 8, 64 + stored.size());
  put<u16>(bytes, 16, 1);
  put<u32>(bytes, 20, 64);
  put<u64>(bytes, 24, stored.size());
  put<u32>(bytes, 32, stored.size());
  put<u64>(bytes, 56, flags);
  put<u64>(bytes, 72, claimed_size);
  return bytes + stored;
}

std::string zstd(const std::string& text) {
  std::string stored(ZSTD_compressBound(text.size()), '\0');
  stored.resize(ZSTD_compress(stored.data(), stored.size(), text.data(), text.size(), 1));
  return stored;
}

std::string archive_of(const std::string& member) {
  return fmt::format("!<arch>\n{:<16}{:<12}{:<6}{:<6}{:<8}{:<10}`\n{}", "m/", 0, 0, 0, 644,
                     member.size(), member);
}

TEST(Damage, FalseSizesAreRefused) {
  const std::string stored = zstd(".version 8.0");
  EXPECT_EQ(text_in(fatbin_of(stored, kZstd, 12)), ".version 8.0");
  EXPECT_THAT(refusal(fatbin_of(stored, kZstd, 1 << 20)), HasSubstr("not of the size"));
  EXPECT_THAT(refusal(fatbin_of(stored, kLz4, 1 << 20)), HasSubstr("not of the size"));
  EXPECT_THAT(refusal(fatbin_of(stored, kLz4, 12)), HasSubstr("cannot be decompressed"));
  EXPECT_THAT(refusal(fatbin_of(stored, kZstd, ~u64{0})), HasSubstr("the limit is 1 GiB"));
  EXPECT_THAT(refusal(fatbin_of(stored, 0x1000, 12)), HasSubstr("neither LZ4 nor zstd"));
}

TEST(Damage, EntryOfNoSizeDoesNotLoop) {
  std::string fatbin = fatbin_of("", 0, 0);
  put<u32>(fatbin, 20, 0);
  EXPECT_THAT(refusal(fatbin), HasSubstr("sizes do not fit"));
}

TEST(Damage, BombsAreRefused) {
  constexpr u64 kSize = 16 << 20;
  const std::string fatbin = fatbin_of(zstd(std::string(kSize, ' ')), kZstd, kSize);
  std::string many;
  for (int i = 0; i < 1000; ++i) many += fatbin;
  EXPECT_THAT(refusal(many), HasSubstr("256 times its size"));
}

TEST(Damage, DeepArchivesAreRefused) {
  std::string bytes = read_input("size.fatbin");
  for (int depth = 0; depth < 8; ++depth) bytes = archive_of(bytes);
  EXPECT_THAT(text_in(bytes), HasSubstr(".entry first"));
  EXPECT_EQ(refusal(archive_of(bytes)), "in: archives are nested more than 8 deep");
}

TEST(Damage, FilesCutShortAreRefused) {
  for (const char* file : {"none.fatbin", "size.fatbin", "first.o"}) {
    const std::string bytes = read_input(file);
    for (size_t size = 4; size < bytes.size(); size += 13) {
      ASSERT_THAT(refusal(bytes.substr(0, size)), HasSubstr("damaged")) << file << " " << size;
    }
  }
  const std::string archive = read_input("archive.a");
  for (const size_t size : {archive.find("second.o/") + 20, archive.size() - 100}) {
    EXPECT_THAT(refusal(archive.substr(0, size)), HasSubstr("damaged")) << size;
  }
}

TEST(Damage, SizelessImagesWithAbsurdSizesAreRefused) {
  std::string fatbin = read_input("none.fatbin");
  put<u64>(fatbin, 8, ~u64{0});
  std::string cubin = read_input("lines.cubin");
  put<u64>(cubin, offsetof(Elf64_Ehdr, e_shoff), ~u64{0} - 8);
  const auto message = [](const std::string& bytes) {
    return failure_of(Error::Kind::Malformed, [&] { find_ptx_in_memory(bytes.data(), "in"); });
  };
  EXPECT_THAT(message(fatbin), HasSubstr("4 GiB"));
  EXPECT_THAT(message(cubin), HasSubstr("too large"));
}

class File : public testing::Test {
 protected:
  ~File() override { std::filesystem::remove(path_); }

  static std::string unreadable(const std::filesystem::path& path) {
    return failure_of(Error::Kind::Unreadable, [&] { find_ptx_in_file(path); });
  }

  const std::string path_ = fmt::format("{}image_test.{}", testing::TempDir(), getpid());
};

TEST_F(File, WhatCannotBeReadIsNamed) {
  EXPECT_EQ(unreadable(path_), path_ + ": No such file or directory");
  EXPECT_EQ(unreadable("/"), "/: a directory, not a file");
  EXPECT_EQ(unreadable("/dev/zero"), "/dev/zero: a device, not a file");
}

TEST_F(File, EmptyOne) {
  std::ofstream(path_).close();
  EXPECT_THAT(failure_of(Error::Kind::Malformed, [&] { find_ptx_in_file(path_); }),
              EndsWith("it is empty"));
}

TEST_F(File, PipeIsReadToItsEnd) {
  int ends[2];
  ASSERT_EQ(pipe(ends), 0);
  const std::string text = read_input("kernel.ptx") + std::string(300'000, '\n');
  const std::jthread writer([&] {
    EXPECT_EQ(write(ends[1], text.data(), text.size()), std::ssize(text));
    close(ends[1]);
  });
  EXPECT_EQ(only_text(find_ptx_in_file(fmt::format("/dev/fd/{}", ends[0]))), text);
  close(ends[0]);
}

TEST_F(File, PipeWithNoWriterDoesNotHang) {
  ASSERT_EQ(mkfifo(path_.c_str(), 0600), 0);
  EXPECT_THAT(unreadable(path_), EndsWith("nothing was written to this pipe"));
}

}  // namespace
}  // namespace softwarp::image
