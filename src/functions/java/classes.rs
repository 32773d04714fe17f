//! The classes of Hive's own functions, which CREATE FUNCTION may name.

use super::Callee;
use crate::lookup;

const ROW_SEQUENCE: &str = "org.apache.hadoop.hive.contrib.udf.UDFRowSequence";

/// For each package below `org.apache.hadoop.hive`, its classes and the built-in function of each.
static PACKAGES: &[(&str, &str)] = &[
    (
        "ql.udf",
        "UDAFPercentile=percentile UDFAcos=acos UDFAscii=ascii UDFAsin=asin UDFAtan=atan UDFBase64=base64 UDFBin=bin
         UDFBuildVersion=buildversion UDFChr=chr UDFConv=conv UDFCos=cos UDFCrc32=crc32 UDFDateFloorDay=floor_day
         UDFDateFloorHour=floor_hour UDFDateFloorMinute=floor_minute UDFDateFloorMonth=floor_month
         UDFDateFloorQuarter=floor_quarter UDFDateFloorSecond=floor_second UDFDateFloorWeek=floor_week
         UDFDateFloorYear=floor_year UDFDayOfMonth=day UDFDayOfWeek=dayofweek UDFDegrees=degrees UDFE=e UDFExp=exp
         UDFFindInSet=find_in_set UDFFromUnixTime=from_unixtime UDFHex=hex UDFHour=hour UDFJson=get_json_object
         UDFLength=length UDFLike=like UDFLn=ln UDFLog10=log10 UDFLog2=log2 UDFLog=log UDFMd5=md5 UDFMinute=minute
         UDFMonth=month UDFOPBitAnd=& UDFOPBitNot=~ UDFOPBitOr=| UDFOPBitShiftLeft=shiftleft
         UDFOPBitShiftRight=shiftright UDFOPBitShiftRightUnsigned=shiftrightunsigned UDFOPBitXor=^
         UDFOPLongDivide=div UDFPI=pi UDFParseUrl=parse_url UDFRadians=radians UDFRand=rand
         UDFRegExpExtract=regexp_extract UDFRegExpReplace=regexp_replace UDFRepeat=repeat UDFReplace=replace
         UDFReverse=reverse UDFSecond=second UDFSha1=sha1 UDFSign=sign UDFSin=sin UDFSpace=space UDFSqrt=sqrt
         UDFSubstr=substr UDFTan=tan UDFUUID=uuid UDFUnbase64=unbase64 UDFUnhex=unhex UDFVersion=version
         UDFWeekOfYear=weekofyear UDFYear=year",
    ),
    (
        "ql.udf.generic",
        "GenericUDAFAverage=avg GenericUDAFBinarySetFunctions$RegrAvgX=regr_avgx
         GenericUDAFBinarySetFunctions$RegrAvgY=regr_avgy GenericUDAFBinarySetFunctions$RegrCount=regr_count
         GenericUDAFBinarySetFunctions$RegrIntercept=regr_intercept GenericUDAFBinarySetFunctions$RegrR2=regr_r2
         GenericUDAFBinarySetFunctions$RegrSXX=regr_sxx GenericUDAFBinarySetFunctions$RegrSXY=regr_sxy
         GenericUDAFBinarySetFunctions$RegrSYY=regr_syy GenericUDAFBinarySetFunctions$RegrSlope=regr_slope
         GenericUDAFCollectList=collect_list GenericUDAFCollectSet=collect_set
         GenericUDAFContextNGrams=context_ngrams GenericUDAFCorrelation=corr GenericUDAFCount=count
         GenericUDAFCovariance=covar_pop GenericUDAFCovarianceSample=covar_samp GenericUDAFCumeDist=cume_dist
         GenericUDAFDenseRank=dense_rank GenericUDAFFirstValue=first_value
         GenericUDAFHistogramNumeric=histogram_numeric GenericUDAFLag=lag GenericUDAFLastValue=last_value
         GenericUDAFLead=lead GenericUDAFMax=max GenericUDAFMin=min GenericUDAFNTile=ntile
         GenericUDAFPercentRank=percent_rank GenericUDAFPercentileApprox=percentile_approx GenericUDAFRank=rank
         GenericUDAFRowNumber=row_number GenericUDAFStd=std GenericUDAFStdSample=stddev_samp GenericUDAFSum=sum
         GenericUDAFVariance=variance GenericUDAFVarianceSample=var_samp GenericUDAFnGrams=ngrams GenericUDFAbs=abs
         GenericUDFAddMonths=add_months GenericUDFAesDecrypt=aes_decrypt GenericUDFAesEncrypt=aes_encrypt
         GenericUDFArray=array GenericUDFArrayContains=array_contains GenericUDFAssertTrue=assert_true
         GenericUDFBRound=bround GenericUDFCbrt=cbrt GenericUDFCeil=ceil GenericUDFCharacterLength=character_length
         GenericUDFCoalesce=coalesce GenericUDFConcat=concat GenericUDFConcatWS=concat_ws
         GenericUDFCurrentDate=current_date GenericUDFCurrentTimestamp=current_timestamp
         GenericUDFCurrentUser=current_user GenericUDFDate=to_date GenericUDFDateAdd=date_add
         GenericUDFDateDiff=datediff GenericUDFDateFormat=date_format GenericUDFDateSub=date_sub
         GenericUDFDatetimeLegacyHybridCalendar=datetime_legacy_hybrid_calendar GenericUDFDecode=decode
         GenericUDFElt=elt GenericUDFEncode=encode GenericUDFEpochMilli=to_epoch_milli
         GenericUDFExtractUnion=extract_union GenericUDFFactorial=factorial GenericUDFField=field
         GenericUDFFloor=floor GenericUDFFormatNumber=format_number GenericUDFFromUnixTime=from_unixtime
         GenericUDFFromUtcTimestamp=from_utc_timestamp GenericUDFGreatest=greatest GenericUDFHash=hash
         GenericUDFIf=if GenericUDFIn=in GenericUDFIndex=index GenericUDFInitCap=initcap GenericUDFInstr=instr
         GenericUDFJsonRead=json_read GenericUDFLTrim=ltrim GenericUDFLastDay=last_day GenericUDFLeast=least
         GenericUDFLength=length GenericUDFLevenshtein=levenshtein GenericUDFLikeAll=likeall
         GenericUDFLikeAny=likeany GenericUDFLocate=locate GenericUDFLoggedInUser=logged_in_user
         GenericUDFLower=lower GenericUDFLpad=lpad GenericUDFMap=map GenericUDFMapKeys=map_keys
         GenericUDFMapValues=map_values GenericUDFMask=mask GenericUDFMaskFirstN=mask_first_n
         GenericUDFMaskHash=mask_hash GenericUDFMaskLastN=mask_last_n GenericUDFMaskShowFirstN=mask_show_first_n
         GenericUDFMaskShowLastN=mask_show_last_n GenericUDFMonthsBetween=months_between
         GenericUDFMurmurHash=murmur_hash GenericUDFNamedStruct=named_struct GenericUDFNextDay=next_day
         GenericUDFNullif=nullif GenericUDFNvl=nvl GenericUDFOPAnd=and GenericUDFOPDivide=/ GenericUDFOPEqual==
         GenericUDFOPEqualNS=<=> GenericUDFOPEqualOrGreaterThan=>= GenericUDFOPEqualOrLessThan=<=
         GenericUDFOPFalse=isfalse GenericUDFOPGreaterThan=> GenericUDFOPLessThan=< GenericUDFOPMinus=-
         GenericUDFOPMod=% GenericUDFOPMultiply=* GenericUDFOPNegative=negative GenericUDFOPNot=not
         GenericUDFOPNotEqual=!= GenericUDFOPNotFalse=isnotfalse GenericUDFOPNotNull=isnotnull
         GenericUDFOPNotTrue=isnottrue GenericUDFOPNull=isnull GenericUDFOPOr=or GenericUDFOPPlus=+
         GenericUDFOPPositive=positive GenericUDFOPTrue=istrue GenericUDFOctetLength=octet_length
         GenericUDFPosMod=pmod GenericUDFPower=power GenericUDFPrintf=printf GenericUDFQuarter=quarter
         GenericUDFQuote=quote GenericUDFRTrim=rtrim GenericUDFReflect2=reflect2 GenericUDFReflect=reflect
         GenericUDFRegExp=rlike GenericUDFRound=round GenericUDFRpad=rpad GenericUDFSentences=sentences
         GenericUDFSha2=sha2 GenericUDFSize=size GenericUDFSortArray=sort_array
         GenericUDFSortArrayByField=sort_array_by GenericUDFSoundex=soundex GenericUDFSplit=split
         GenericUDFStringToMap=str_to_map GenericUDFStruct=struct GenericUDFSubstringIndex=substring_index
         GenericUDFSurrogateKey=surrogate_key GenericUDFToUnixTimeStamp=to_unix_timestamp
         GenericUDFToUtcTimestamp=to_utc_timestamp GenericUDFTranslate=translate GenericUDFTrim=trim
         GenericUDFTrunc=trunc GenericUDFTumbledWindow=tumbling_window GenericUDFUnion=create_union
         GenericUDFUnixTimeStamp=unix_timestamp GenericUDFUpper=upper GenericUDFWidthBucket=width_bucket
         GenericUDTFExplode=explode GenericUDTFGetSQLSchema=get_sql_schema GenericUDTFInline=inline
         GenericUDTFJSONTuple=json_tuple GenericUDTFParseUrlTuple=parse_url_tuple GenericUDTFPosExplode=posexplode
         GenericUDTFReplicateRows=replicate_rows GenericUDTFStack=stack UDFCurrentDB=current_database",
    ),
    (
        "ql.udf.xml",
        "GenericUDFXPath=xpath UDFXPathBoolean=xpath_boolean UDFXPathDouble=xpath_number UDFXPathFloat=xpath_float
         UDFXPathInteger=xpath_int UDFXPathLong=xpath_long UDFXPathShort=xpath_short UDFXPathString=xpath_string",
    ),
    ("contrib.udaf.example", "UDAFExampleMax=max UDAFExampleMin=min"),
];

fn entries(list: &str) -> impl Iterator<Item = (&str, &str)> {
    list.split_whitespace().filter_map(|entry| entry.split_once('='))
}

/// What stands for a class without a JVM.
pub fn own_class(class: &str) -> Option<Callee> {
    if class == ROW_SEQUENCE {
        return Some(Callee::RowSequence);
    }
    let (package, class) = class.strip_prefix("org.apache.hadoop.hive.")?.rsplit_once('.')?;
    let (_, list) = PACKAGES.iter().find(|(known, _)| *known == package)?;
    let (_, function) = entries(list).find(|(known, _)| *known == class)?;
    lookup(function).map(Callee::Builtin)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_class_has_its_function() {
        for (package, list) in PACKAGES {
            for (class, _) in entries(list) {
                assert!(own_class(&format!("org.apache.hadoop.hive.{package}.{class}")).is_some(), "{class}");
            }
        }
    }
}
