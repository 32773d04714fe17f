//! Checksums, digests and AES.

use aes::cipher::consts::U16;
use aes::cipher::{BlockDecrypt, BlockEncrypt, KeyInit};
use aes::{Aes128, Aes192, Aes256};
use combdb_types::HiveType;
use md5::{Digest, Md5};
use sha1::Sha1;
use sha2::{Sha224, Sha256, Sha384, Sha512};

use super::encoding::write_hex;
use super::string::as_bytes;
use crate::call::Call;
use crate::kernel::{BIGINT, Bytes, INT};
use crate::registry::define;
use crate::{Result, Typed};

const BLOCK_BYTES: usize = 16;

define! { Scalar:
    "crc32", "crc32(a)", "The CRC-32 of text or bytes, as a BIGINT."
        => |call| as_bytes(call, 0)?.map(Bytes, BIGINT, |bytes| i64::from(crc32fast::hash(bytes)));
    "md5", "md5(a)", "The MD5 digest, in hexadecimal." => |call| as_bytes(call, 0)?.write(Bytes, digest::<Md5>);
    "sha1" | "sha", "sha1(a)", "The SHA-1 digest, in hexadecimal." => |call| as_bytes(call, 0)?.write(Bytes, digest::<Sha1>);
    "sha2", "sha2(a, bits)", "The SHA-2 digest of 224, 256 (or 0), 384 or 512 bits, in hexadecimal." => |call| {
        as_bytes(call, 0)?.write((Bytes, INT), |(bytes, bits), out| {
            let digest = match bits {
                224 => digest::<Sha224>,
                0 | 256 => digest::<Sha256>,
                384 => digest::<Sha384>,
                512 => digest::<Sha512>,
                _ => return None,
            };
            digest(bytes, out);
            Some(())
        })
    };
    "aes_encrypt", "aes_encrypt(a, key)", "AES in ECB mode with PKCS #5 padding; NULL unless the key has 16, 24 or 32 bytes."
        => |call| aes(call, true);
    "aes_decrypt", "aes_decrypt(bytes, key)", "What aes_encrypt was given; NULL if the key or the padding is wrong."
        => |call| aes(call, false);
}

pub fn digest<D: Digest>(bytes: &[u8], out: &mut Vec<u8>) {
    write_hex(out, &D::digest(bytes));
    out.make_ascii_lowercase();
}

fn aes(call: Call, encrypts: bool) -> Result<Typed> {
    call.write_as((Bytes, Bytes), HiveType::Binary, move |(bytes, key), out| {
        out.extend_from_slice(bytes);
        match key.len() {
            16 => transform::<Aes128>(out, key, encrypts),
            24 => transform::<Aes192>(out, key, encrypts),
            _ => transform::<Aes256>(out, key, encrypts),
        }
    })
}

fn transform<C>(bytes: &mut Vec<u8>, key: &[u8], encrypts: bool) -> Option<()>
where
    C: KeyInit + BlockEncrypt<BlockSize = U16> + BlockDecrypt,
{
    let cipher = C::new_from_slice(key).ok()?;
    if encrypts {
        let padding = BLOCK_BYTES - bytes.len() % BLOCK_BYTES;
        bytes.resize(bytes.len() + padding, padding as u8);
        bytes.chunks_exact_mut(BLOCK_BYTES).for_each(|block| cipher.encrypt_block(block.into()));
        return Some(());
    }
    if !bytes.len().is_multiple_of(BLOCK_BYTES) {
        return None;
    }
    bytes.chunks_exact_mut(BLOCK_BYTES).for_each(|block| cipher.decrypt_block(block.into()));
    let padding = *bytes.last().filter(|&&padding| (1..=BLOCK_BYTES).contains(&padding.into()))?;
    let length = bytes.len().checked_sub(padding.into())?;
    bytes.drain(length..).all(|byte| byte == padding).then_some(())
}
